from index64.cli import main

main()
