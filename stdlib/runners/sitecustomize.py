"""Has pytest and unittest report each test to skillrun. Python loads this file at start-up.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import atexit
import importlib.machinery
import importlib.util
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any, Callable, Iterator

REPORTS = "SKILLRUN_TEST_REPORTS"
HOOKS = os.path.dirname(os.path.dirname(__file__))
RUNNERS = ("unittest", "doctest", "pytest", "_pytest", "pluggy", __name__)
DECIDING_HOOKS = (
    "pytest_pyfunc_call",
    "pytest_runtest_call",
    "pytest_runtest_makereport",
    "pytest_runtest_protocol",
    "pytest_runtestloop",
)
# The exit status of a runner that found no tests. That is no failure: a project may be about to get its first.
NO_TESTS = 5
CUT_OFF = "The process ended during this test."
# The runners' functions and classes before any code of the project ran.
ORIGINALS: dict[str, Any] = {}


class Report:
    """One runner's report: a JSON record a line. A test's last record counts."""

    def __init__(self) -> None:
        # Imported late, since most programs that load this file run no tests.
        import json

        self.encode = json.JSONEncoder(ensure_ascii=False).encode
        # What the tests start in turn is not reported.
        self.folder = os.environ.pop(REPORTS)
        self.only = set(json.loads(os.environ.get("SKILLRUN_TEST_FILES", "[]")))
        name = f"{time.time_ns()}-{os.getpid()}.jsonl"
        self.file = open(os.path.join(self.folder, name), "w", encoding="utf-8", errors="replace", buffering=1)

    def write(self, **record: str | None) -> None:
        self.file.write(self.encode(record) + "\n")

    def wants(self, file: str | None) -> bool:
        return not self.only or file in self.only

    def close(self) -> None:
        self.file.close()
        os.environ[REPORTS] = self.folder


class PytestPlugin:
    def __init__(self, config: Any) -> None:
        self.report = Report()
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        self.outcomes: dict[str, tuple[str, str]] = {}
        self.doctests: set[str] = set()

    def locate(self, nodeid: str) -> tuple[str, str]:
        file, _, name = nodeid.partition("::")
        return os.path.normpath(os.path.join(self.root, file)), name

    def write(self, nodeid: str, status: str, output: str) -> None:
        file, name = self.locate(nodeid)
        # A module's doctests sit in the source, which is not a test file.
        if nodeid in self.doctests:
            self.report.write(name=nodeid, unit=file, status=status, output=output)
        else:
            self.report.write(name=name, file=file, status=status, output=output)

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self.report.wants(self.locate(item.nodeid)[0])]
        self.doctests = {item.nodeid for item in items if type(item.parent).__name__ == "DoctestModule"}

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.report.write(unloaded=self.locate(report.nodeid)[0], output=report.longreprtext)
        elif report.skipped:
            self.write(report.nodeid, "skipped", report.longreprtext)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.outcomes.pop(nodeid, None)
        self.write(nodeid, "failed", CUT_OFF)

    def pytest_runtest_logreport(self, report: Any) -> None:
        status, output = self.outcomes.get(report.nodeid, ("", ""))
        is_subtest = hasattr(report, "context")
        if report.failed:
            printed = (report.capstdout + report.capstderr).strip()
            status, output = "failed", f"{output}\n{report.longreprtext}\n{printed}".strip()
        elif status != "failed" and not is_subtest and report.skipped:
            status, output = "skipped", report.longreprtext
        elif not status and not is_subtest and report.passed and report.when == "call":
            status = "passed"
        self.outcomes[report.nodeid] = status, output
        if status:
            self.write(report.nodeid, status, output)

    def pytest_sessionfinish(self, session: Any) -> None:
        if session.exitstatus == NO_TESTS:
            session.exitstatus = 0

    def pytest_unconfigure(self, config: Any) -> None:
        for name in DECIDING_HOOKS:
            functions = (plugin.function for plugin in getattr(config.hook, name).get_hookimpls())
            note("replaced", [name for function in functions if is_the_projects(file_of(function))])
        self.report.close()


def pytest_addoption() -> None:
    remember_runners()


def pytest_configure(config: Any) -> None:
    if REPORTS in os.environ and not config.option.collectonly:
        overrides = dict(maxfail=0, continue_on_collection_errors=True, lf=False, stepwise=False)
        vars(config.option).update(overrides, update_snapshots=False, snapshot_update=False)
        config.pluginmanager.register(PytestPlugin(config))
    elif hasattr(config, "workerinput"):
        # A worker of xdist's reads the options again.
        config.option.maxfail = 0


def hook_pytest(module: Any) -> None:
    module.default_plugins = (*module.default_plugins, __name__)
    # The JUnit report is for a pytest that starts without this file.
    options = os.environ.get("PYTEST_ADDOPTS", "")
    os.environ["PYTEST_ADDOPTS"] = options.replace(os.environ.get("SKILLRUN_PYTEST_OPTIONS", "\0"), "")


class UnittestRun:
    """Follows one result object."""

    OUTCOMES = dict(addSuccess="passed", addSkip="skipped", addExpectedFailure="skipped")
    FAILURES = ("addFailure", "addError", "addSubTest", "addUnexpectedSuccess")

    def __init__(self, suite: Any) -> None:
        self.report = Report()
        self.failures: dict[str, str] = {}
        self.narrow(suite)
        self.tests = [(test.id(), self.locate(test)) for test in self.flatten(suite)]

    def flatten(self, suite: Any) -> Iterator[Any]:
        if hasattr(suite, "id"):
            yield suite
        elif hasattr(suite, "__iter__"):
            for part in suite:
                yield from self.flatten(part)

    def narrow(self, suite: Any) -> None:
        if self.report.only and hasattr(suite, "_tests"):
            for part in suite._tests:
                self.narrow(part)
            is_wanted = lambda test: not hasattr(test, "id") or self.report.wants(self.locate(test)["file"])
            suite._tests[:] = filter(is_wanted, suite._tests)

    def locate(self, test: Any) -> dict[str, Any]:
        module = type(test).__module__
        if module == "unittest.loader":
            # It stands for a module that failed to load, or that skipped itself.
            stem = test._testMethodName.replace(".", os.sep)
            files = (os.path.join(folder, stem + end) for folder in sys.path for end in (".py", ""))
            return dict(name="", file=next((os.path.abspath(file) for file in files if os.path.exists(file)), None))
        if module in ("doctest", "unittest.case"):
            return dict(name=test.id(), file=None)
        file = getattr(sys.modules.get(module), "__file__", None)
        name = test.id().replace(module + ".", "", 1).replace(".", "::")
        return dict(name=name, file=file and os.path.abspath(file))

    def follow(self, result: Any) -> Any:
        for method in ("startTest", *self.OUTCOMES, *self.FAILURES):
            if hasattr(result, method):
                setattr(result, method, self.wrap(result, method))
        return result

    def wrap(self, result: Any, method: str) -> Callable[..., None]:
        original = getattr(result, method)

        def call(test: Any, *details: Any) -> None:
            original(test, *details)
            if method == "startTest":
                self.write(test, "failed", CUT_OFF)
            elif method in self.OUTCOMES:
                self.write(getattr(test, "test_case", test), self.OUTCOMES[method], "")
            elif method == "addUnexpectedSuccess":
                self.fail(test, "It passed, but is marked as an expected failure.")
            elif details[-1] is not None:
                self.fail(test, result._exc_info_to_string(details[-1], test))

        return call

    def fail(self, test: Any, output: str) -> None:
        self.failures[test.id()] = self.failures.get(test.id(), "") + output
        self.write(test, "failed", "")

    def write(self, test: Any, status: str, output: str) -> None:
        if test.id() in self.failures:
            status, output = "failed", self.failures[test.id()]
        if type(test).__name__ == "_FailedTest":
            self.report.write(unloaded=self.locate(test)["file"] or "", output=output)
        elif type(test).__name__ == "_ErrorHolder":
            # It reads "setUpClass (module.Class)", and stands for every test there.
            scope = test.id().partition("(")[2].rstrip(")") + "."
            for name, place in self.tests:
                if name.startswith(scope):
                    self.report.write(**place, status=status, output=output)
        else:
            self.report.write(**self.locate(test), status=status, output=output)


def hook_unittest(module: Any) -> None:
    original = module.TextTestRunner.run

    def run(runner: Any, suite: Any) -> Any:
        if REPORTS not in os.environ:
            return original(runner, suite)
        followed = UnittestRun(suite)
        make_result = runner._makeResult
        runner.failfast = False
        vars(sys.modules["unittest.main"])["_NO_TESTS_EXITCODE"] = 0
        runner._makeResult = lambda: followed.follow(make_result())
        try:
            return original(runner, suite)
        finally:
            del runner._makeResult
            followed.report.close()

    module.TextTestRunner.run = run
    remember_runners()


class AfterImport:
    """Calls a hook once its module has been imported, so that no runner is imported needlessly."""

    def __init__(self, hooks: dict[str, Callable[[Any], None]]) -> None:
        self.hooks = hooks

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        hook = self.hooks.pop(name, None)
        spec = hook and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            hook(module)

        spec.loader.exec_module = exec_module
        return spec


def is_the_projects(file: object) -> bool:
    """Whether code is from neither Python, an installed package nor these hooks."""
    libraries = (os.path.dirname(os.__file__), HOOKS, "<")
    return isinstance(file, str) and not file.startswith(libraries) and "-packages" not in file


def is_in_environment(file: object) -> bool:
    """Whether code is from a virtual environment, which may lie where a model can write."""
    return sys.prefix != sys.base_prefix and isinstance(file, str) and file.startswith(sys.prefix)


def file_of(member: Any) -> str | None:
    """Where a function or a method was written."""
    function = member.__func__ if type(member).__name__ in ("method", "staticmethod", "classmethod") else member
    return function.__code__.co_filename if type(function) is type(file_of) else None


def loaded_modules() -> list[tuple[str, ModuleType]]:
    # Asking a lazy module for anything would load it.
    return [(name, module) for name, module in list(sys.modules.items()) if type(module) is type(sys)]


def runners_members() -> Iterator[tuple[str, Any]]:
    """All that the runners' modules and their classes hold, by its full name."""
    for name, module in loaded_modules():
        if name.partition(".")[0] in RUNNERS:
            for key, value in list(vars(module).items()):
                yield f"{name}.{key}", value
                if isinstance(value, type) and value.__module__ == name:
                    yield from ((f"{name}.{key}.{inner}", member) for inner, member in list(vars(value).items()))


def remember_runners() -> None:
    for name, member in runners_members():
        if callable(member):
            ORIGINALS.setdefault(name, member)


def is_replaced(name: str, member: Any) -> bool:
    return ORIGINALS.get(name, member) is not member or is_the_projects(file_of(member))


def note(name: str, lines: list[str]) -> None:
    try:
        with open(os.path.join(HOOKS, name), "a", encoding="utf-8", errors="replace") as file:
            file.write("".join(line + "\n" for line in lines))
    except OSError:
        # A test may start a process that outlives the suite, or that may not write.
        pass


def leave_notes() -> None:
    """Tells skillrun what code this process loaded, and what that did to the runner."""
    files = (vars(module).get("__file__") for _, module in loaded_modules())
    note("loaded", [file for file in files if is_the_projects(file) or is_in_environment(file)])
    note("replaced", [name for name, member in runners_members() if is_replaced(name, member)])


def load_hidden_sitecustomize() -> None:
    here = os.path.dirname(__file__)
    spec = importlib.machinery.PathFinder.find_spec(__name__, [folder for folder in sys.path if folder != here])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if REPORTS in os.environ:
    sys.meta_path.insert(0, AfterImport({"_pytest.config": hook_pytest, "unittest.runner": hook_unittest}))
    # It may be a script that starts another runner.
    os.environ["PATH"] = os.path.join(HOOKS, "bin") + os.pathsep + os.environ.get("PATH", os.defpath)
elif sys.argv[:1] == ["-c"]:
    # That is how xdist starts its workers.
    sys.meta_path.insert(0, AfterImport({"_pytest.config": hook_pytest}))
atexit.register(leave_notes)
load_hidden_sitecustomize()
