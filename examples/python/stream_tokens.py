"""Measures an asyncio model server's requests: their queueing, first token and token intervals."""

import asyncio
import hashlib
from collections.abc import AsyncIterator

import stallmeter

model = stallmeter.Model("hasher")
slots = asyncio.Semaphore(2)


async def generate(prompt: bytes) -> AsyncIterator[bytes]:
    token = prompt
    for _ in range(8):
        # The thread inherits the task's request, which so gets the op's time.
        token = await asyncio.to_thread(decode, token)
        stallmeter.current_request().add_output()
        yield token


@stallmeter.device_op("decode", "cpu")
def decode(token: bytes) -> bytes:
    return hashlib.pbkdf2_hmac("sha256", token, b"", 2000)


async def handle(number: int) -> None:
    request = model.receive(id=number)
    async with slots:
        with request:
            async for token in generate(str(number).encode()):
                request.add_output_bytes(len(token))
    print(request.stats())


async def main() -> None:
    print(stallmeter.serve().url)
    await asyncio.gather(*map(handle, range(6)))


if __name__ == "__main__":
    asyncio.run(main())
