"""The production gateway and workers, on the simulated network and its virtual clock."""

import asyncio
import itertools
from contextlib import asynccontextmanager
from types import SimpleNamespace

from cluster.simulation import ORBIT, WORLD, launched
from perilune._result import present
from perilune_scheduler.gateway.server import Gateway
from perilune_shared.wire import public, subjects

WAIT = {"type": "wait", "duration": 3600}


def fleet(name, count, owner):
    return {"name": name, "count": count, "owner": owner, "orbit": ORBIT}


class Served:
    """It is the gateway's broker, and so also all of its clients."""

    def __init__(self, simulation, present):
        self.simulation, self.live = simulation, simulation.live
        self.gateway = Gateway(self, WORLD, self.live, present, self.live)
        self.frames = []
        self._inboxes, self._numbers = {}, itertools.count()

    async def subscribe(self, _, cb):
        self._deliver = cb
        return self

    async def unsubscribe(self):
        pass

    async def publish(self, subject, data):
        if subject in self._inboxes:
            self._inboxes.pop(subject).set_result(public.unpack(data))
        else:
            self.frames.append(public.unpack(data))

    async def ask(self, verb, owner=None, ship=None, /, client="test", **request):
        """One try, with no repeat."""
        inbox = f"_INBOX.{client}.{next(self._numbers)}"
        answer = self._inboxes[inbox] = asyncio.get_running_loop().create_future()
        subject = subjects.request(WORLD, verb, ship and subjects.Address(owner, ship))
        await self._deliver(SimpleNamespace(subject=subject, reply=inbox, data=public.pack(request)))
        return await answer

    def order(self, owner, ship, id, order=WAIT, **request):
        return self.ask("order", owner, ship, id=id, order=order, **request)

    async def orders(self, ship):
        return present(await self.live.report([ship]))["ships"][ship]["orders"]


@asynccontextmanager
async def serving(*fleets, present=present, shards=2):
    """A paused world."""
    scenario = {"world": {"tick": 0.1}, "fleets": list(fleets)}
    served = Served(await launched(scenario, keep_alive=True, time_scale=1, shards=shards), present)
    await served.live.pause()
    task = asyncio.create_task(served.gateway.serve())
    await asyncio.sleep(0)
    try:
        yield served
    finally:
        task.cancel()
    assert not served.simulation.network.crashes
