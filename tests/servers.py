"""Real servers on loopback, for tests and benchmarks: PostgreSQL, Redis and SerenLab itself.

    with Postgres() as postgres, Redis() as redis:
        with Site(home, DATABASE_URL=postgres.url, REDIS_URL=redis.url) as site:
            site.command("import_corpus", "books", path)

`python -m tests.servers COMMAND...` runs a command with TEST_DATABASE_URL set to a new PostgreSQL.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import psycopg

ROOT = Path(__file__).parent.parent
SERENLAB = [sys.executable, "-P", "-m", "serenlab"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=120):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.05)
    return value


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Server:
    """A process that can be stopped, killed and started again on the same port and files."""

    stop_signal = signal.SIGTERM
    process = None

    def __init__(self, arguments, log_path, **options):
        self.arguments = [str(argument) for argument in arguments]
        self.log_path = log_path
        self.options = options

    def ready(self):
        return True

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )

        def answers():
            if self.process.poll() is not None:
                raise RuntimeError(f"{' '.join(self.arguments)} ended:\n{self.log[-3000:]}")
            return self.ready()

        try:
            wait_for(answers, " ".join(self.arguments))
        except BaseException:
            self.kill()
            raise
        return self

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def processes(self):
        """The server and everything that it started."""
        if self.process is None or self.process.poll() is not None:
            return []
        main = psutil.Process(self.process.pid)
        return [main, *main.children(recursive=True)]

    def cpu_seconds(self):
        """User and system time so far, children included, whether they still run or not."""
        total = 0.0
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def stop(self):
        if self.processes():
            self.process.send_signal(self.stop_signal)
            try:
                self.process.wait(30)
            finally:
                self.kill()

    def kill(self):
        """SIGKILL for the server and everything that it started."""
        victims = self.processes()
        for process in victims:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if victims:
            self.process.wait()
            wait_for(lambda: not any(map(is_running, victims)), "killed processes to go")

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()


class _Store(Server):
    """A server with a temporary folder of its own."""

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.log_path.parent)


class Postgres(_Store):
    stop_signal = signal.SIGINT

    @staticmethod
    def programs():
        """The folder with the server's programs, which Debian keeps off the PATH, or None."""
        found = shutil.which("initdb") or max(
            Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
        )
        return found and Path(found).parent

    def __init__(self, within=None, **settings):
        folder = Path(tempfile.mkdtemp(prefix="serenlab-postgres-", dir=within))
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        data, port = folder / "data", free_port()
        initdb = [self.programs() / "initdb", data, "--username=serenlab", "--auth=trust"]
        initdb += ["--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **options)
        settings |= {"listen_addresses": "127.0.0.1", "port": port, "unix_socket_directories": ""}
        flags = [f"--{name}={value}" for name, value in settings.items()]
        super().__init__(
            [self.programs() / "postgres", "-D", data, *flags], folder / "log", **options
        )
        self.url = f"postgresql://serenlab@127.0.0.1:{port}/postgres"

    def ready(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True


class Redis(_Store):
    """Keeps nothing on disk, so a restart loses every message."""

    def __init__(self):
        folder, self.port = Path(tempfile.mkdtemp(prefix="serenlab-redis-")), free_port()
        arguments = ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        super().__init__(arguments, folder / "log", cwd=folder)
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


class Lab:
    """An installation: a data folder, and the environment in which to run its commands."""

    def __init__(self, home, **variables):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        ours = ("SERENLAB_", "DJANGO_", "DATABASE_URL", "REDIS_URL", "PROLIFIC_", "MTURK_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        # The checkout is on the path so that workers can import the tasks that tests declare.
        self.env |= {"SERENLAB_HOME": str(home), "PYTHONPATH": str(ROOT)}
        self.env |= {name: str(value) for name, value in variables.items()}

    def run(self, *arguments, **options):
        """Run a command in a process of its own, and return the CompletedProcess."""
        command = [*SERENLAB, *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, **options)

    def command(self, *arguments):
        """Run a command that must succeed, and return what --json prints."""
        done = self.run(*arguments, "--json")
        if done.returncode:
            raise RuntimeError(f"serenlab {arguments[0]} failed:\n{done.stderr}")
        return json.loads(done.stdout)

    def service(self, *arguments):
        """One long-running command, such as ("worker", "bulk"), not yet started."""
        log_path = self.home.with_name(f"{self.home.name}-{arguments[0]}.log")
        return Server([*SERENLAB, *arguments], log_path, env=self.env)


class Site(Lab, Server):
    """`serenlab serve` on a free port. Keyword arguments are environment variables."""

    stop_signal = signal.SIGINT

    def __init__(self, home, **variables):
        Lab.__init__(self, home, **variables)
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        service = self.service("serve", "--bind", address)
        Server.__init__(self, service.arguments, service.log_path, **service.options)

    def start(self):
        self.log_path.touch()
        self._earlier = len(self.log)
        return super().start()

    def ready(self):
        return "SerenLab is at" in self.log[self._earlier :]

    def add_user(self, role="owner"):
        """Create an account named after its role. Returns the name and the password."""
        account = self.command("add_user", role, "--role", role)
        return account["name"], account["password"]

    def sign_in(self, page, role="owner"):
        """Create an account, and sign a Playwright page in with it."""
        name, password = self.add_user(role)
        page.goto(f"{self.url}/admin/login/")
        page.fill("[name=username]", name)
        page.fill("[name=password]", password)
        page.press("[name=password]", "Enter")
        page.wait_for_url(f"{self.url}/admin/")


def signed_in(url, name, password, **options):
    """An httpx client with a session on the site, and the CSRF header that its forms need."""
    client = httpx.Client(base_url=url, timeout=60, trust_env=False, **options)
    client.headers["Origin"] = url
    client.get("/admin/login/")
    client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
    reply = client.post("/admin/login/", data={"username": name, "password": password})
    if reply.status_code != 302:
        raise RuntimeError(f"Signing in as {name} gave {reply.status_code}.")
    client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
    return client


if __name__ == "__main__":
    with Postgres(fsync="off") as server:
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"TEST_DATABASE_URL": server.url}))
