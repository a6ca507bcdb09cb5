"""A plugin that uses plain `open`, `socket` or `subprocess` gets no more than its permissions."""

import socket

import pytest

from mcphub.linux.confinement import enforced
from mcphub.permissions import Permission
from tests.support import Site, fixture_plugin, snapshot, until

pytestmark = pytest.mark.skipif(not all(enforced().values()), reason="needs Landlock 6 and seccomp")

EVERYTHING = [each.value for each in Permission]


def start(site, declare, allow=()):
    (site.root / "inside.txt").write_text("inside")
    (site.user / "outside.txt").write_text("outside")
    at_import = f"open('{site.user}/outside.txt').read()"
    site.install(
        "prying", fixture_plugin("prying").replace('attempt("None")', f"attempt({at_import!r})")
    )
    site.env["A_SECRET"] = "s3cret"
    site.configure(plugins={"prying": {"declare": declare}}, permissions=dict.fromkeys(allow, True))
    return site.serve("prying")


@pytest.fixture(scope="module")
def hubs(tmp_path_factory):
    made = {
        "default": start(Site(tmp_path_factory.mktemp("default")), EVERYTHING),
        "undeclared": start(Site(tmp_path_factory.mktemp("undeclared")), [], EVERYTHING),
        "granted": start(Site(tmp_path_factory.mktemp("granted")), EVERYTHING, EVERYTHING),
    }
    yield made
    for hub in made.values():
        hub.site.close()


@pytest.fixture(scope="module")
def listeners(tmp_path_factory):
    local = str(tmp_path_factory.mktemp("s") / "s")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(local, family=socket.AF_UNIX),
    ):
        udp.bind(("127.0.0.1", 0))
        yield {"tcp": tcp.getsockname(), "udp": udp.getsockname(), "local": local}


def attempt(hub, code, **places):
    site = hub.site
    code = code.format(
        root=site.root, user=site.user, home=site.home, hub=hub.process.pid, **places
    )
    return hub.call("run", code=code)


@pytest.mark.parametrize(
    "code",
    [
        "open('{user}/outside.txt').read()",
        "os.listdir('{user}')",
        "open('{home}/secrets.json').read()",
        "os.listdir('{home}')",
        "open('/proc/{hub}/environ').read()",
        "open('{root}/new.txt', 'w')",
        "open('{root}/inside.txt', 'a')",
        "open('{user}/new.txt', 'w')",
        "os.truncate('{root}/inside.txt', 0)",
        "os.unlink('{root}/inside.txt')",
        "os.rename('{root}/inside.txt', 'taken.txt')",
        "os.link('{user}/outside.txt', 'linked.txt')",
        "os.mkdir('{root}/folder')",
        "os.symlink('{user}', '{root}/link')",
        "os.chmod('{root}/inside.txt', 0o777)",
        "os.utime('{root}/inside.txt', (0, 0))",
        "os.setxattr('{root}/inside.txt', 'user.a', b'b')",
        "os.kill({hub}, 0)",
        "os.kill(os.getppid(), 0)",
        "__import__('resource').prlimit({hub}, 7)",
        "socket.socket(socket.AF_UNIX).connect('{local}')",
        "socket.socketpair(type=socket.SOCK_DGRAM)",
        "subprocess.run(['true'], start_new_session=True)",
    ],
)
def test_no_permission_allows(hubs, listeners, code):
    for hub in hubs.values():
        before = snapshot(hub.site.root), snapshot(hub.site.user)
        assert "refused" in attempt(hub, code, **listeners)
        assert (snapshot(hub.site.root), snapshot(hub.site.user)) == before


@pytest.mark.parametrize(
    ("code", "by_default"),
    [
        ("open('{root}/inside.txt').read()", True),
        ("os.listdir('{root}')", True),
        ("socket.create_connection({tcp}).close()", False),
        ("socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp})", False),
        ("subprocess.run(['true'], check=True)", False),
        ("memfd_create(b'program')", False),
    ],
)
def test_a_permission_must_be_both_declared_and_granted(hubs, listeners, code, by_default):
    assert "value" in attempt(hubs["granted"], code, **listeners)
    assert "refused" in attempt(hubs["undeclared"], code, **listeners)
    assert ("value" in attempt(hubs["default"], code, **listeners)) is by_default


def test_a_program_that_it_runs_is_confined_too(hubs):
    code = "subprocess.run(['cat', '{user}/outside.txt'], capture_output=True).stderr"
    assert "Permission denied" in attempt(hubs["granted"], code)["value"]


def test_it_is_confined_before_it_is_imported(hubs):
    assert "PermissionError" in attempt(hubs["granted"], "AT_IMPORT")["value"]


def test_it_sees_nothing_of_the_hubs_environment(hubs):
    seen = attempt(hubs["granted"], "dict(os.environ)")["value"]
    assert "TMPDIR" in seen
    assert "s3cret" not in seen
    assert str(hubs["granted"].site.home) not in seen


@pytest.mark.parametrize(
    "code",
    [
        "__import__('tempfile').TemporaryFile().write(b'x')",
        "__import__('mimetypes').guess_type('a.png')",
        "__import__('sqlite3').connect('own.db').execute('create table t(a)')",
        "__import__('ssl').create_default_context()",
    ],
)
def test_ordinary_python_works(hubs, code):
    assert "value" in attempt(hubs["undeclared"], code)


def test_new_roots_and_permissions_reach_the_kernel(site):
    hub = start(site, ["allowReadFiles"])
    plugins = {"prying": {"declare": ["allowReadFiles"]}}
    site.configure(plugins=plugins, sandboxRoots=[str(site.user)])
    until(lambda: "value" in attempt(hub, "open('{user}/outside.txt').read()"))
    assert "refused" in attempt(hub, "open('{root}/inside.txt').read()")
    site.configure(
        plugins=plugins, sandboxRoots=[str(site.user)], permissions={"allowReadFiles": False}
    )
    until(lambda: "refused" in attempt(hub, "open('{user}/outside.txt').read()"))


def test_a_root_that_is_made_anew_stays_readable(site):
    hub = start(site, ["allowReadFiles"])
    site.root.rename(site.folder / "old")
    site.root.mkdir()
    (site.root / "inside.txt").write_text("new")
    until(lambda: attempt(hub, "open('{root}/inside.txt').read()").get("value") == "'new'")


def test_a_home_inside_an_import_folder_stays_hidden(site):
    site.home = site.home.rename(site.packages / "home")
    site.env["MCPHUB_HOME"] = str(site.home)
    (site.home / "__init__.py").touch()
    assert "refused" in attempt(start(site, EVERYTHING), "open('{home}/secrets.json').read()")


def test_a_root_that_holds_the_home_is_refused(site):
    done = site.run("tools", "--root", site.folder)
    assert done.returncode == 1
    assert "overlaps the hub's home" in done.stderr


def test_doctor_says_what_is_enforced_and_the_hub_runs_without_it(site):
    plugins = ["ums-readfile", "ums-writefile"]
    assert "the kernel limits file reads" in site.run("doctor", only=plugins).stdout
    site.env["MCPHUB_PORTABLE"] = "1"
    hub = site.serve(*plugins)
    assert "no kernel confinement" in hub.output
    hub.call("ums-writefile", path="a.txt", data="one")
    assert hub.call("ums-readfile", path="a.txt") == "one"
    assert "outside the sandbox" in hub.error("ums-readfile", path=str(site.home / "secrets.json"))
    hub.call("undo")
    assert snapshot(site.root) == {}
