"""How the Python client paces its requests, against a scripted gateway on a virtual clock."""

import asyncio
from itertools import pairwise
from types import SimpleNamespace

import pytest

import perilune
from cluster.simulation import virtually
from perilune._client import channel
from perilune_shared.wire import public, subjects
from perilune_shared.wire.broker import Broker

WAIT = {"type": "wait", "duration": 1}


class ScriptedGateway:
    """It stands in for the client's connection. It answers after `delay` seconds, unless `answer` gives None."""

    is_connected = True

    def __init__(self, delay=0.5):
        self.owners, self.delay, self.asked, self.open, self.most_open = {"eagle": "ada"}, delay, [], 0, 0

    async def client(self, patience=60.0):
        client = perilune.Client(Broker(), patience)
        connection = SimpleNamespace(
            client=self, broker=Broker(), closed=asyncio.Event(), denials={}, on_interruption=[]
        )
        client._channel = channel.Channel(connection)
        await client._channel.open()
        return client

    def new_inbox(self):
        return "_INBOX.test"

    async def subscribe(self, _, cb):
        self._deliver = cb

    async def publish(self, subject, data, reply):
        (_, verb, address), request = subjects.split_request(subject), public.unpack(data)
        self.asked.append(SimpleNamespace(verb=verb, id=request.get("id"), at=asyncio.get_running_loop().time()))
        if answer := self.answer(verb, address, request):
            self.open += 1
            self.most_open = max(self.most_open, self.open)
            self.replying = asyncio.create_task(self._reply(SimpleNamespace(subject=reply, data=public.pack(answer))))

    def answer(self, verb, address, request):
        if verb == "find" and request["ship"] in self.owners:
            return {"ok": True, "owner": self.owners[request["ship"]]}
        if verb == "find" or self.owners.get(address[1], address[0]) != address[0]:
            return {"ok": False, "code": "unknown_ship" if verb == "find" else "wrong_owner", "message": "no"}
        return {"ok": True, "id": request["id"], "time": 0.0, "repeat": False}

    async def _reply(self, message):
        await asyncio.sleep(self.delay)
        self.open -= 1
        await self._deliver(message)


@pytest.fixture(autouse=True)
def small_window(monkeypatch):
    monkeypatch.setattr(channel, "IN_FLIGHT", 4)


@virtually
async def test_a_burst_that_outlasts_the_patience_goes_in_order_through_the_window_with_one_find():
    gateway, ids = ScriptedGateway(), [str(number) for number in range(100)]
    world = await gateway.client(patience=2)
    await asyncio.gather(*(world.order("eagle", WAIT, id=id, owner="ada" if int(id) % 2 else None) for id in ids))
    assert [one.id for one in gateway.asked] == [None, *ids]
    assert gateway.most_open == 4 and gateway.asked[-1].at > 10


@virtually
async def test_another_owner_of_the_same_client_goes_ahead_of_a_burst_and_cancelled_calls_give_up_their_place():
    world = await (gateway := ScriptedGateway()).client()
    burst = [asyncio.ensure_future(world.order("eagle", WAIT, owner="ada")) for _ in range(100)]
    await asyncio.sleep(0.1)
    await world.order("tug", WAIT, owner="bob", id="bob's")
    assert [one.id for one in gateway.asked].index("bob's") == 5
    for order in burst:
        order.cancel()
    await asyncio.sleep(1)
    await asyncio.gather(*(world.order("eagle", WAIT, owner="ada") for _ in range(5)))
    assert [one.at - gateway.asked[-5].at for one in gateway.asked[-5:]] == pytest.approx([0, 0, 0, 0, 0.5])


@pytest.mark.parametrize("owner", ["ada", None])
@virtually
async def test_a_whole_burst_fails_after_one_patience_if_nothing_answers(owner):
    world = await (gateway := ScriptedGateway()).client(patience=5)
    gateway.answer = lambda *_: None
    failures = await asyncio.gather(
        *(world.order("eagle", WAIT, owner=owner) for _ in range(50)), return_exceptions=True
    )
    assert {type(failure) for failure in failures} == {perilune.Unreachable}
    assert asyncio.get_running_loop().time() == pytest.approx(5)


@virtually
async def test_pauses_grow_from_a_tenth_of_a_second_to_one():
    world = await (gateway := ScriptedGateway(delay=0)).client(patience=30)
    gateway.answer = lambda *_: {"ok": False, "code": "unavailable", "message": "it is recovering"}
    with pytest.raises(perilune.Unreachable, match="it is recovering"):
        await world.order("eagle", WAIT, owner="ada")
    pauses = {earlier.at: later.at - earlier.at for earlier, later in pairwise(gateway.asked)}
    assert max(pause for at, pause in pauses.items() if at <= 2) <= 0.25
    assert (min(pauses.values()), max(pauses.values())) == pytest.approx((0.1, 1.0)) and len(pauses) < 50


@virtually
async def test_an_answer_to_the_first_try_is_heard_after_its_repeats():
    world = await (gateway := ScriptedGateway(delay=4)).client()
    await world.order("eagle", WAIT, owner="ada")
    assert ([one.at for one in gateway.asked], asyncio.get_running_loop().time()) == ([0, 1, 3], 4)


@virtually
async def test_the_owner_is_asked_again_when_the_name_has_passed_to_another():
    world = await (gateway := ScriptedGateway()).client()
    first = asyncio.ensure_future(world.order("eagle", WAIT))
    await asyncio.sleep(0.7)
    gateway.owners["eagle"] = "bob"
    await asyncio.gather(first, world.order("eagle", WAIT))
    assert [one.verb for one in gateway.asked] == ["find", "order", "order", "find", "order"]
