"""Notes, in a worker, what a user's code reads and writes.

Python's audit events report every file that Python opens. What raises no event is wrapped while the code runs. If the
code does something whose reads cannot be followed, that is noted too, and its values are never reused.
"""

import contextlib
import functools
import os
import sys
import sysconfig
import threading
from importlib import machinery
from pathlib import Path
from types import FrameType, ModuleType
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

from .facts import CONTENT, EXISTENCE, LISTING, VARIABLE, WORKING_FOLDER, Fact, hashed
from .machines import LIBRARIES, THREAD_VARIABLES

STANDARD_LIBRARY = tuple({os.path.dirname(os.__file__) + os.sep, sysconfig.get_path("stdlib") + os.sep})
RUNNER = str(Path(__file__).parents[1]) + os.sep
ENGINE = os.path.join("pgdl_measures", "onnx_sessions.py")  # which is given its models as bytes
SYSTEM = ("/proc/", "/sys/", "/dev/null", "/dev/tty", "/dev/std", "/dev/urandom")
# The runner sets these for its workers, and those that can move a value are in its key.
WORKER_VARIABLES = ("TF_", "CUDA_", "NVIDIA_", "ORT_", "MPLBACKEND", *THREAD_VARIABLES)
# Compiled packages that read files through Python, or through a function that is wrapped.
FOLLOWED_PACKAGES = {"h5py", "matplotlib", "numpy", "pandas", "PIL", "psutil", "scipy", "sklearn", "tensorflow", "yaml"}
UNFOLLOWED_EVENTS = {
    "subprocess.Popen": "starts another program",
    "os.system": "starts another program",
    "os.posix_spawn": "starts another program",
    "os.fork": "starts another process",
    "ctypes.dlopen": "loads a compiled library",
    "socket.connect": "uses the network",
}

Listener = Callable[..., None]


class Wrap(NamedTuple):
    """`listener` gets the arguments of each call of `owner.name`, before the call unless `afterwards`."""

    owner: object
    name: str
    listener: Listener
    afterwards: bool = False


Readers = Callable[[ModuleType], Sequence[Wrap]]


class Seen(NamedTuple):
    facts: "dict[Fact, str]"  # as each was when first looked at
    written: "set[str]"
    unfollowed: "str | None"  # something that the code does, whose reads are unknown


class Watch:
    def __init__(self) -> None:
        self._active = self._hooked = False
        self._known: Sequence[str] = ()
        self._listening = threading.local()
        self.restart()

    def restart(self) -> None:
        self._facts: "dict[Fact, str]" = {}
        self._written: "set[str]" = set()
        self._products: "set[str]" = set()  # written before any look at them, so they bring nothing in
        self._imported: "set[str]" = set()
        self._unfollowed: "str | None" = None
        # As the code finds them, since the parent compares them with its own.
        self._environment, self._working_folder = dict(os.environ), os.getcwd()

    def seen(self) -> Seen:
        return Seen(dict(self._facts), set(self._written), self._unfollowed)

    @contextlib.contextmanager
    def running(self, readers: "Mapping[str, Readers]", known: Sequence[Path] = ()) -> Iterator[None]:
        """A library's native `readers` are wrapped now, or as soon as it has been imported.

        The `known` files and folders are in the value's key already, and concern no other value.
        """
        if not self._hooked:
            sys.addaudithook(self._audit_hook())
            self._hooked = True
        with contextlib.ExitStack() as stack:

            def follow(library: str) -> None:
                for wrap in readers[library](sys.modules[library]) if library in readers else []:
                    stack.enter_context(self._wrapped(wrap))

            for library in readers.keys() & sys.modules.keys():
                follow(library)
            imported = Wrap(machinery.SourceFileLoader, "exec_module", lambda loader, _: follow(loader.name), True)
            for wrap in [*self._unaudited(), imported]:
                stack.enter_context(self._wrapped(wrap))
            stack.callback(setattr, self, "_active", False)
            stack.callback(setattr, self, "_known", ())
            self._active, self._known = True, [str(path) for path in known]
            yield

    def cannot_follow(self, action: str) -> None:
        self._unfollowed = self._unfollowed or action

    def look(self, kind: str, path: object) -> None:
        name = self._absolute(path)
        if name and any((name + os.sep).startswith(known + os.sep) for known in self._known):
            return
        if name and name not in self._products and Fact(kind, name) not in self._facts and _matters(kind, name):
            self._facts[Fact(kind, name)] = Fact(kind, name).observe()
            if not os.path.isabs(os.fsdecode(path)):  # type: ignore[arg-type]
                self._facts.setdefault(Fact(WORKING_FOLDER, ""), self._working_folder)

    def write(self, path: object, replaces: bool = False) -> None:
        name = self._absolute(path)
        if name:
            self._written.add(name)
            if replaces and Fact(CONTENT, name) not in self._facts and Fact(EXISTENCE, name) not in self._facts:
                self._products.add(name)

    def open(self, path: object, mode: str) -> None:
        """With a mode as `open` takes it."""
        replaces = "w" in mode or "x" in mode
        if replaces or "a" in mode or "+" in mode:
            self.write(path, replaces)
        if "r" in mode or "+" in mode:
            self.look(CONTENT, path)

    @staticmethod
    def _absolute(path: object) -> "str | None":
        """None for a descriptor or a file object, which was noted when it was opened."""
        return str(Path(os.fsdecode(path)).absolute()) if isinstance(path, (str, bytes, os.PathLike)) else None

    def _audit_hook(self) -> "Callable[[str, tuple[object, ...]], None]":
        def changed(path: object, *_: object) -> None:
            self.write(path)

        listeners: "dict[str, Listener]" = {
            "open": self._opened,
            "os.listdir": self._listed,
            "os.scandir": self._listed,
            "os.mkdir": changed,
            "os.remove": changed,
            "os.rmdir": changed,
            "os.rename": self._renamed,
            "sqlite3.connect": self._connected,
        }
        listeners.update({event: functools.partial(self._left, action) for event, action in UNFOLLOWED_EVENTS.items()})

        def hook(event: str, arguments: "tuple[object, ...]") -> None:
            if event in listeners:
                self._tell(listeners[event], arguments, {})

        return hook

    def _unaudited(self) -> "list[Wrap]":
        def probed(path: object, *_: object, **__: object) -> None:
            self.look(EXISTENCE, path)

        def loaded(loader: machinery.SourceFileLoader, *_: object) -> None:
            self.look(CONTENT, loader.path)

        return [
            Wrap(os, "stat", probed),
            Wrap(os, "lstat", probed),
            Wrap(os, "access", probed),
            Wrap(type(os.environ), "__getitem__", self._looked_up),
            Wrap(machinery.FileFinder, "find_spec", self._searched),
            Wrap(machinery.SourceFileLoader, "get_code", loaded),  # which may open only the cached bytecode
            Wrap(machinery.ExtensionFileLoader, "create_module", self._linked),
        ]

    @contextlib.contextmanager
    def _wrapped(self, wrap: Wrap) -> Iterator[None]:
        original = getattr(wrap.owner, wrap.name)

        @functools.wraps(original)
        def wrapper(*arguments: object, **options: object) -> object:
            if not wrap.afterwards:
                self._tell(wrap.listener, arguments, options)
            result = original(*arguments, **options)
            if wrap.afterwards:
                self._tell(wrap.listener, arguments, options)
            return result

        vars(wrapper)["autograph_info__"] = None  # so that tf.function does not rewrite it
        setattr(wrap.owner, wrap.name, wrapper)
        try:
            yield
        finally:
            setattr(wrap.owner, wrap.name, original)

    def _tell(self, listener: Listener, arguments: Sequence[object], options: "dict[str, object]") -> None:
        if not self._active or getattr(self._listening, "now", False):
            return
        self._listening.now = True  # a listener looks at files too
        try:
            listener(*arguments, **options)
        except Exception as error:  # which must not reach the user's code
            self.cannot_follow(f"makes a call that could not be noted ({error})")
        finally:
            self._listening.now = False

    def _opened(self, path: object, mode: object, flags: int) -> None:
        access = flags & os.O_ACCMODE
        if access != os.O_RDONLY:
            self.write(path, replaces=bool(flags & (os.O_TRUNC | os.O_EXCL)))
        if access != os.O_WRONLY:
            self.look(CONTENT, path)

    def _listed(self, path: object) -> None:
        if not next(_callers()).startswith("<frozen importlib"):  # `_searched` notes just what an import needs
            self.look(LISTING, "." if path is None else path)

    def _renamed(self, source: object, target: object, *_: object) -> None:
        self.look(CONTENT, source)
        self.write(source)
        self.write(target)

    def _connected(self, database: "str | bytes | os.PathLike[str]") -> None:
        name = os.fsdecode(database)
        if name.startswith("file:"):
            self.cannot_follow("opens a database by its URI")
        elif name not in ("", ":memory:"):
            self.open(name, "r+")
            self.open(f"{name}-wal", "r+")

    def _left(self, action: str, *_: object) -> None:
        if _user_is_calling():
            self.cannot_follow(action)

    def _looked_up(self, environment: object, key: "str | bytes") -> None:
        name = os.fsdecode(key)
        if not name.startswith(WORKER_VARIABLES) and _user_is_calling():
            self._facts.setdefault(Fact(VARIABLE, name), hashed(self._environment.get(name)))

    def _searched(self, finder: machinery.FileFinder, module: str, *_: object) -> None:
        """A new file could take a module's place, or satisfy an import that failed."""
        name = os.path.join(finder.path, module.rpartition(".")[2])
        self.look(EXISTENCE, name)
        self.look(EXISTENCE, f"{name}.py")
        if _user_is_calling():
            self._imported.add(module.partition(".")[0])

    def _linked(self, loader: machinery.ExtensionFileLoader, *_: object) -> None:
        self.look(CONTENT, loader.path)
        package = loader.name.partition(".")[0]
        if package in self._imported - FOLLOWED_PACKAGES and not is_standard(loader.path):
            self.cannot_follow(f"imports the compiled package {package}")


@functools.lru_cache(maxsize=None)
def _package_folders() -> "tuple[str, ...]":
    """Those of the search path that packages were installed into."""
    folders = [Path(entry).absolute() for entry in sys.path]
    installed = [folder for folder in folders if folder.name.endswith("-packages") or any(folder.glob("*.dist-info"))]
    return tuple(f"{folder}{os.sep}" for folder in installed)


def is_installed(path: str) -> bool:
    return path.startswith(_package_folders())


def is_standard(path: str) -> bool:
    return path.startswith("<frozen ") or (path.startswith(STANDARD_LIBRARY) and not is_installed(path))


def _matters(kind: str, path: str) -> bool:
    if path.startswith((RUNNER, *SYSTEM)) or is_standard(path) or "__pycache__" in path:
        return False
    if not is_installed(path + os.sep):
        return True
    versioned = tuple(folder + name + os.sep for folder in _package_folders() for name in LIBRARIES)
    return kind == CONTENT and not path.startswith(versioned)


def _callers() -> Iterator[str]:
    """The files of the calls under way, innermost first, without the runner's."""
    frame: "FrameType | None" = sys._getframe()
    while frame:
        if not frame.f_code.co_filename.startswith(RUNNER):
            yield frame.f_code.co_filename
        frame = frame.f_back


def _user_is_calling() -> bool:
    """Installed libraries start programs and read variables for ends of their own, such as counting the cores."""
    caller = next((path for path in _callers() if not is_standard(path)), "")
    return not is_installed(caller) and not caller.endswith(ENGINE)


WATCH = Watch()
