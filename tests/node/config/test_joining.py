import pytest

from dsmeans.errors import InputError
from dsmeans.node.config.address import Address
from dsmeans.node.config.consortium import Charter, read_consortium, render_member, write_consortium
from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.config.joining import join
from dsmeans.node.service import Node, NodeOptions

CHARTER = Charter(columns=("größe", 'a "b"\n'), log=("größe",), entity="host")


@pytest.fixture
def path(tmp_path):
    write_consortium(tmp_path / "consortium.toml", CHARTER)
    return tmp_path / "consortium.toml"


@pytest.fixture
def folder(tmp_path):
    return SiteFolder(tmp_path / "north")


def test_the_key_is_private_and_stays_out_of_the_roster(path, folder):
    path.write_text(path.read_text() + "# Ask before changing this.\n")
    join(path, "<script>", folder, address="[::1]:7460")
    assert folder.key.stat().st_mode & 0o777 == 0o600
    assert "PRIVATE" not in path.read_text() and "# Ask before" in path.read_text()
    consortium = read_consortium(path)
    assert consortium.charter == CHARTER
    assert consortium.addresses() == {"<script>": Address("::1", 7460)}


def test_an_entry_can_be_appended_to_another_copy(path, folder):
    copy = path.read_text()
    entry = render_member(join(path, "north", folder))
    joined = read_consortium(path)
    path.write_text(copy + entry)
    assert read_consortium(path) == joined


def test_joining_again_renews_the_certificate_and_keeps_key_and_address(path, folder):
    old = join(path, "north", folder, address="127.0.0.1:7460", days=-1)
    key = folder.key.read_bytes()
    with pytest.raises(InputError, match="certificate of north expired"):
        Node(folder, NodeOptions())
    new = join(path, "north", folder)
    assert (folder.key.read_bytes(), new.address) == (key, old.address)
    assert read_consortium(path).members == (new,)
    Node(folder, NodeOptions())


def test_a_taken_name_is_refused_before_anything_is_made(path, folder, tmp_path):
    join(path, "north", folder)
    with pytest.raises(InputError, match="already lists 'north'"):
        join(path, "north", SiteFolder(tmp_path / "other"))
    with pytest.raises(InputError, match="folder of the site 'north'"):
        join(path, "south", folder)
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"min_rows": 2}, "not lower it"),
        ({"address": "example.org"}, "HOST:PORT"),
        ({"address": "https://example.org:1"}, "HOST:PORT"),
        ({"address": "example.org:99999"}, "HOST:PORT"),
        ({"address": "0.0.0.0:7460"}, "reach"),
        ({"proxy": "socks5://127.0.0.1:1"}, "http://"),
    ],
)
def test_bad_settings(path, folder, given, message):
    with pytest.raises(InputError, match=message):
        join(path, "north", folder, **given)
    assert not folder.path.exists()


def test_a_key_that_others_can_read_is_refused(path, folder):
    join(path, "north", folder)
    folder.key.chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        Node(folder, NodeOptions())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "version = 1"),
        ("window =", "windows =", "unknown field `windows`"),
        ("min_rows = 5", "min_rows = 0", "min_rows"),
        ("epoch_seconds = 10.0", "epoch_seconds = nan", "epoch_seconds"),
        ('log = ["größe"]', 'log = ["size"]', "'size'"),
        ("MI", "XX", r"damaged.*members\[0\]"),
        ("[[members]]", "[[members", "line"),
    ],
)
def test_a_mistake_in_the_file_is_named(path, folder, old, new, message):
    join(path, "north", folder)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_consortium(path)


def test_a_file_saved_on_windows_is_the_same(path, folder):
    join(path, "north", folder)
    before = read_consortium(path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_consortium(path) == before


def test_sites_side_by_side_get_their_own_api_ports(path, tmp_path):
    folders = [SiteFolder(tmp_path / name) for name in "abc"]
    for folder in folders:
        join(path, folder.path.name, folder)
    assert [Address.parse(f.read_settings().api).port for f in folders] == [7480, 7481, 7482]
