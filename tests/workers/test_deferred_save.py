"""A checkpoint is of one moment, though the world flies on while its actors are copied."""

from flying import Bench
from perilune_shared.wire.codec import encode
from perilune_shared.wire.inputs import Cancel, Despawn, GiveOrder
from perilune_shared.wire.messages import Save

ORDERS = [{"type": "burn", "delta_v": 300}, {"type": "wait", "duration": 3_600}]
RULES = [{"when": [{"field": "time", "op": ">", "value": 50}], "then": [{"type": "burn", "delta_v": 3}]}]
FLEET = {"name": "s", "count": 5, "orbit": {"body": "Earth", "altitude": 7e5}, "orders": ORDERS, "rules": RULES}


def test_a_deferred_save_holds_the_state_at_its_start():
    bench = Bench({"world": {"tick": 1}, "fleets": [FLEET]})
    bench.advance(5)
    shard = bench._automation[0]
    at_once = encode(shard.answer(Save()))
    shard.answer(Save(is_deferred=True))
    bench.admit(Cancel("s-1"), Despawn("s-2"), GiveOrder("s-3", {"type": "burn", "delta_v": 1}, interrupt=True))
    bench.advance(100)
    assert encode(shard.finish_save()) == at_once != encode(shard.answer(Save()))
