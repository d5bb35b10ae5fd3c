import asyncio


async def produce(queue, count):
    for number in range(count):
        await queue.put(number)
    await queue.put(None)


async def consume(queue):
    total = 0
    while (number := await queue.get()) is not None:
        total += number * number
    return total


async def main():
    queue = asyncio.Queue(maxsize=4)
    _, total = await asyncio.gather(produce(queue, 20), consume(queue))
    print(total)


asyncio.run(main())
