"""What a member can tell from the bytes of a pool, given its own keys and all rows but one.

The member's guess is the posterior mean of the row. It starts from the row's cell in the digest,
and takes in every pass on centres: the opened sums, less the known rows, less its own noise.
"""

import copy
from collections import defaultdict

import numpy as np
import pytest
from msgspec.structs import replace

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import unnamed_columns
from dsmeans.clustering.frame.scale import Scale
from dsmeans.protocol.events import Released
from dsmeans.protocol.release.frames import CLIP
from dsmeans.protocol.release.own_cells import own_cells
from dsmeans.protocol.release.pieces import Pieces
from dsmeans.protocol.sums import masks
from dsmeans.protocol.sums.messages import NOTE, Turnout, read_pass, sign_request
from dsmeans.protocol.sums.passes.centres import Centres
from dsmeans.protocol.sums.passes.question import Totals
from dsmeans.protocol.wire.roster import indices, unpack_members
from tests.protocol.consortium import A, B, Consortium, NameSigner, blobs
from tests.protocol.sums.pools import Pools


def words(vector):
    return np.frombuffer(vector, np.uint8).reshape(-1, 5) @ 256 ** np.arange(5)


def signed(words):
    return ((words + 2**39) % 2**40 - 2**39)[:-1] / 32


class Seen:
    """All that travelled in one pass."""

    def __init__(self):
        self.pass_, self.turnout, self.vectors, self.shares = None, None, {}, {}

    def less_masks(self, group, site, talliers):
        """A site's vector, with the masks of some talliers taken off."""
        salt, vector = self.vectors[site]
        zeros = np.zeros(len(self.pass_.request.question.noise))
        own = masks.masked(zeros, group.keys[site], site, talliers, self.pass_.name, salt)
        return (words(vector) - words(own)) % 2**40


def passes_seen(group):
    seen = defaultdict(Seen)
    for sender, _, note in group.notes:
        if note.request:
            seen[note.key].pass_ = read_pass(note.request, group.terms)
        if note.partial and unpack_members(note.partial.turnout.members).bit_count() == 1:
            seen[note.key].vectors[sender] = note.partial.turnout.salts, note.partial.vector
        if note.to_open:
            seen[note.key].turnout = note.to_open
        if note.share:
            seen[note.key].shares[sender] = note.share
    return list(seen.values())


def test_without_every_tallier_a_sites_vector_is_as_random_bytes():
    group = Pools("abcde")
    group.run_epoch({"a": [A], "b": [B], "c": [A, B]})
    partly_bare = []
    for seen in passes_seen(group):
        talliers = list(seen.pass_.request.talliers)
        for site in seen.vectors:
            assert np.abs(signed(seen.less_masks(group, site, talliers))).max() < 1000
            partly_bare += [seen.less_masks(group, site, talliers[:n]) for n in (0, 1, 2)]
    for shift in range(0, 40, 8):
        counts = np.bincount(np.concatenate(partly_bare) >> shift & 255, minlength=256)
        # χ² with 255 degrees of freedom is over 380 once in a million.
        assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 380


def test_a_site_with_no_rows_sends_as_many_bytes():
    group = Pools("abcde")
    group.run_epoch({"a": [A, B]})
    for seen in passes_seen(group):
        assert len({len(vector) for _, vector in seen.vectors.values()}) == 1


@pytest.mark.parametrize("epoch", [0, 2])
@pytest.mark.parametrize("trouble", ["kill", "restore", "restore with the clock set back"])
def test_no_mask_is_used_twice_and_no_pass_is_opened_twice(trouble, epoch):
    """Each site that answers or tallies is restarted, and then hears the same note again."""
    group = Pools("abcde")
    for _ in range(epoch):
        group.run_epoch({"a": [A, B]})
    backups = {name: copy.copy(disk) for name, disk in group.disks.items()}
    backup_time = group.now
    group.run_epoch({})
    group.notes.clear()
    group.run_epoch(dict.fromkeys("abcde", (A, B)))
    notes, n_compared = list(group.notes), 0
    for seen in passes_seen(group):
        key = seen.pass_.request.key
        leader = "abcde"[key.leader]
        asking = next(note for _, _, note in notes if note.key == key and note.request)
        for site, (salt, vector) in seen.vectors.items():
            if trouble != "kill":
                group.disks[site] = copy.copy(backups[site])
            now = group.now
            if trouble.endswith("set back"):
                group.now = backup_time
            group.start(site)
            group.now = now
            answer = NOTE.decode(group[site].receive(leader, NOTE.encode(asking), group.now))
            if answer.partial:
                n_compared += 1
                assert answer.partial.turnout.salts != salt
                assert np.median(np.abs(signed(words(answer.partial.vector) - words(vector)))) > 1e8
            opening = NOTE.encode(replace(asking, turn=0, request=None, to_open=seen.turnout))
            assert NOTE.decode(group[site].receive(leader, opening, group.now)).share is None
    assert n_compared >= 4


def test_a_tallier_gives_one_share_of_a_pass_and_none_for_one_site():
    group = Pools("abcde")
    group.intercept = lambda sender, receiver, note: note.to_open is not None
    group.add("a", blobs([A, B]))
    group.end_epoch()
    while not (found := [n for n in group.notes if n[2].to_open]):
        group.gossip(rounds=1)
    leader, tallier, note = found[0]

    def share(members):
        turnout = Turnout.of(dict.fromkeys(indices(members), b"salt"), note.to_open.floor)
        asked = replace(note, turn=0, to_open=turnout)
        return NOTE.decode(group[tallier].receive(leader, NOTE.encode(asked), group.now)).share

    assert share(0b00001) is None
    assert share(0b11111) == share(0b11111) is not None
    assert share(0b11110) is None


@pytest.mark.parametrize(
    ("talliers", "is_answered"), [("a", False), ("ab", False), ("ae", True), ("abc", True)]
)
def test_a_leader_needs_two_accomplices_to_take_all_masks_off(talliers, is_answered):
    group = Pools("abcde")
    group.intercept = lambda sender, receiver, note: note.request is not None
    group.add("e", blobs([A, B]))
    group.end_epoch()
    while not (found := [note for _, _, note in group.notes if note.request]):
        group.gossip(rounds=1)
    request = read_pass(found[0].request, group.terms).request
    key = replace(request.key, term=99, leader=0)
    request = replace(request, key=key, talliers=dict.fromkeys(talliers, b""))
    note = replace(found[0], turn=0, key=key, request=sign_request(request, NameSigner("a")))
    answer = NOTE.decode(group["e"].receive("a", NOTE.encode(note), group.now))
    assert (answer.partial is not None) == is_answered


def residuals(group, rows):
    """For each pass on centres: its frames, the sites in it, and the noise that the leader lacks.

    That is what is left of the opened sums once it has taken off all rows and its own noise.
    """
    for seen in passes_seen(group):
        request = seen.pass_.request
        if isinstance(request.question, Centres) and len(seen.shares) == len(request.talliers) - 1:
            leader = group.roster[request.key.leader]
            sites = {group.roster[i]: salt for i, salt in seen.turnout.salt_of_each().items()}
            noise, size = 0, len(request.question.noise)
            for tallier in seen.shares.keys() - {leader}:
                keys, name = group.keys[tallier], seen.pass_.name
                bare = masks.share(np.zeros(size), 0, bytes, keys, tallier, sites, name)
                noise += signed(words(bare) - words(seen.shares[tallier]))
            layer, start = request.question.layers[0], Totals.size(rows.shape[1])
            shape = layer.frames.noise.shape
            yield layer, sites, noise[start : start + shape[0] * shape[1]].reshape(shape)


def added_by(layer, rows):
    """The cell of each row, and what the row adds to its sums."""
    cells = Cells.from_rows(rows)
    labels = layer.labels(cells)
    u = np.clip(layer.frames.offsets(cells, labels), -CLIP, CLIP)
    return labels, np.column_stack([np.ones(len(u)), u, u**2])


def errors(group, victims, rng):
    """The squared errors of the member's guesses, and of taking the mean of the row's cell."""
    passes, cells, d = list(residuals(group, victims)), group["a"].window_cells(), victims.shape[1]
    assert len(passes) >= 3
    layer = passes[0][0]
    sums = layer.frames.sums(Pieces(Cells.from_rows(victims[:1])), added_by(layer, victims[:1])[0])
    np.testing.assert_allclose(sums.sum(axis=0), added_by(layer, victims[:1])[1][0])
    guessed = plain = 0
    for row in victims:
        own = ((cells.mean - row) ** 2).sum(axis=1).argmin()
        candidates = rng.normal(cells.mean[own], np.sqrt(cells.variance[own]), (200, d))
        score = np.zeros((200, 1 if d == 2 else d))
        for layer, _, noise in passes:
            (cell,), (added,) = added_by(layer, row[None])
            rest, variance = noise.copy(), 4 * layer.frames.noise**2
            rest[cell] += added
            if d == 2:
                at, would = added_by(layer, candidates)
                score += ((rest[at] - would / 2) * would / variance[at]).sum(axis=1, keepdims=True)
            else:  # The sums of so many columns show the row's cell, so the member is told it.
                frames = layer.frames
                u = np.clip((candidates - frames.expected.mean[cell]) / frames.unit[cell], -3, 3)
                misfit = (rest[cell, 1:] - np.c_[u, u**2]) ** 2 / variance[cell, 1:]
                score -= (misfit[:, :d] + misfit[:, d:]) / 2
        weights = np.exp(score - score.max(axis=0))
        guess = (weights * candidates).sum(axis=0) / weights.sum(axis=0)
        guessed += ((guess - row) ** 2).sum()
        plain += ((cells.mean[own] - row) ** 2).sum()
    return np.array([guessed, plain])


def losing_two_sites():
    """From the fifth pass on. The victims are at a, which stays, as does the leader."""
    gone = set()

    def is_lost(sender, receiver, note):
        if not gone and note.key and note.key.number >= 4:
            gone.update([site for site in "bcde" if site != "abcde"[note.key.leader]][:2])
        return sender in gone or receiver in gone

    return is_lost


def error_kept(case, d, seeds):
    total = np.zeros(2)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        names = "ab" if case == "two sites" else "abcde"
        group = Pools(names, seed, columns=unnamed_columns(d))
        rows = rng.normal(rng.uniform(0, 30, (3, d))[rng.integers(3, size=400)])
        for name, own in zip(names, np.array_split(rows, len(names)), strict=True):
            group.add(name, own)
        victims = rows[: 80 if d == 2 else 20]
        if case == "planted rows":
            # Four rows at the member's best guess of each victim, which is off by half the spread.
            group.add("b", np.repeat(rng.normal(victims, 0.5), 4, axis=0))
        if case == "dropping out":
            group.intercept = losing_two_sites()
        group.finish_epoch()
        turnouts = {seen.turnout.members for seen in passes_seen(group) if seen.turnout}
        assert (len(turnouts) > 1) == (case == "dropping out")
        total += errors(group, victims, rng)
    return np.sqrt(total[0] / total[1])


CASES = ["five sites", "two sites", "planted rows", "dropping out"]


@pytest.mark.parametrize("d", [2, 16, 64])
@pytest.mark.parametrize("case", CASES)
def test_a_member_that_knows_all_other_rows_learns_little_beyond_the_cell(case, d):
    assert 0.6 <= error_kept(case, d, range(8 if d == 2 else 1)) < 1


def released_by_one_site(protocol, rows, seed, entities=None):
    kind = Pools if protocol == "sums" else Consortium
    group = kind("a", by_entity=entities is not None, last_epoch=0)
    group.start("a", entropy=np.random.default_rng(seed).bytes)
    group.add("a", rows, entities=entities)
    group.end_epoch()
    group.tick("a")
    return Cells.concatenate([Cells.empty(2), *(r.cells for r in group.take("a", Released))])


@pytest.mark.parametrize("protocol", ["sums", "digest"])
@pytest.mark.parametrize("known", [0.0, 7.25], ids=["zeros", "planted"])
def test_a_row_beside_known_ones_cannot_be_solved_for(protocol, known):
    """Unrounded and without noise, a cell's count times its mean would give the 3."""
    n_rows, solved = 15 if protocol == "sums" else 5, []
    rows = known + np.c_[3.0 * (np.arange(n_rows) == 0), np.zeros(n_rows)]
    for seed in range(30):
        if protocol == "sums":
            cells = released_by_one_site(protocol, rows, seed)
        else:
            pieces, entropy = Pieces(Cells.from_rows(rows)), np.random.default_rng(seed).bytes
            cells = own_cells(pieces, np.zeros(5, int), 5, Scale.unit(2), entropy)
        solved += [n_rows * (cells.pooled().mean[0, 0] - known)] if len(cells) else []
    assert len(solved) >= 20
    assert np.median(np.abs(np.array(solved) - 3)) > 1


@pytest.mark.parametrize("protocol", ["sums", "digest"])
def test_an_entity_with_a_thousand_rows_counts_as_one(protocol):
    heavy, misses = np.array([1.234, -0.567]), []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        rows = np.vstack([rng.normal(heavy, 1e-3, (1000, 2)), rng.normal(size=(14, 2))])
        cells = released_by_one_site(protocol, rows, seed, [0] * 1000 + list(range(1, 15)))
        assert cells.n_rows < 25
        misses += [np.linalg.norm(cells.mean - heavy, axis=1).min()] if len(cells) else []
    assert np.median(misses) > 0.3
