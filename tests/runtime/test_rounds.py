import asyncio

import pytest

from emailvalet.runtime.rounds import Rounds


def test_callers_share_rounds_and_a_failure_or_a_cancellation_costs_no_later_one():
    served = []

    async def double(numbers):
        served.append(numbers)
        await asyncio.sleep(0)
        if 0 in numbers:
            raise ZeroDivisionError
        return [2 * number for number in numbers]

    async def main():
        rounds = Rounds(double)
        failing = rounds.ask(0)
        await asyncio.sleep(0)
        one, two, three = map(rounds.ask, (1, 2, 3))
        two.cancel()
        with pytest.raises(ZeroDivisionError):
            await failing
        assert [await one, await three, await rounds.ask(4)] == [2, 6, 8]

    asyncio.run(main())
    assert served == [[0], [1, 3], [4]]
