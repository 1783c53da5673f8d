import pytest
from user_project import Project

from index64.emulator.build.toolchain import NO_CLANG


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    """A GPU machine may lack the bundled clang, and then runs only the tests that need none."""
    report = yield
    if call.excinfo and str(call.excinfo.value) == NO_CLANG:
        report.outcome, report.longrepr = "skipped", (*report.location[:2], NO_CLANG)
    return report
