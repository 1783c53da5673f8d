# For a bare checkout. Where index64 is installed, its entry point has loaded this already.
pytest_plugins = ["index64.plugin", "pytester"]
