"""`dsmeans demo`: a consortium of real nodes on this machine."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from dsmeans.cli import options
from dsmeans.cli.printing import note, print_clusters, print_json
from dsmeans.cli.progress import announce_compilation
from dsmeans.words import counted

if TYPE_CHECKING:
    from dsmeans.node.demo.story import Scene


def demo(
    seconds: Annotated[int, Option(min=10, metavar="N", help="How long the stream runs.")] = 60,
    sites: Annotated[int, Option(min=3, max=8, metavar="N", help="How many nodes run.")] = 4,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Watch real nodes agree on a drifting stream, while one is killed and comes back."""
    announce_compilation()
    from dsmeans.node.demo.story import run_demo

    outcome = run_demo(sites, seconds, seed, tell=note, show=lambda scene: note(_describe(scene)))
    if json:
        print_json(outcome.summary())
        return
    print(f"\nAll {sites} nodes hold the same model, byte for byte:\n")
    print_clusters(outcome.model)
    print(
        f"\n{counted(outcome.rows_written, 'row')} were written, and the nodes counted "
        f"{outcome.rows_counted:,}. No row left its site."
    )


def _describe(scene: "Scene") -> str:
    models = "  ".join(f"{name} {held[:6]:6}" for name, held in scene.models.items())
    events = ", ".join(f"cluster {event['id']} {event['kind']}" for event in scene.events)
    verdict = "agreed" if scene.agreed else "gossiping"
    clusters = counted(scene.n_clusters, "cluster")
    return f"{scene.seconds:3.0f} s  {models}  {verdict:9}  {clusters}  {events}".rstrip()
