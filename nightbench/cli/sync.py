"""`nightbench sync`"""

from nightbench.cli.common import JsonFlag, StoreOption, print_json, say, warn
from nightbench.errors import InputError


def sync(store: StoreOption = None, as_json: JsonFlag = False) -> None:
    """Upload the runs that are only on this host.

    With no store set, each run goes to the one that it was started with.
    """
    from nightbench.store.local import local_runs
    from nightbench.store.objects import store_url
    from nightbench.store.runs import Runs

    chosen = store_url(store)
    urls = [chosen] if chosen else sorted({f.destination for f in local_runs() if f.destination})
    if not urls:
        raise InputError("there is no store to upload to; give --store or set NIGHTBENCH_STORE")
    uploaded = []
    for runs in map(Runs, urls):
        for run_id in runs.upload_backlog(any_destination=chosen is not None):
            say(f"uploaded {run_id} to {runs.url}")
            uploaded.append(run_id)
        warn(runs.warnings)
    if as_json:
        print_json({"uploaded": uploaded})
    else:
        print(f"Runs uploaded: {len(uploaded)}")
