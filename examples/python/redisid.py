"""Mints redisid's IDs through redis-py. docs/script.md has the contract.

    redisid script > mint.lua
    minter = Minter(redis.Redis(), open("mint.lua").read())
    order_id = minter.next("order")
"""

import time

DAY = 86400


class Minter:
    """The epoch, zone and prefix must be the Go hosts'. On Cluster, names must be plain words."""

    def __init__(self, client, script, epoch=1640995200, zone=0, prefix="icr", retention=800 * DAY, cluster=False):
        self.client, self.script = client, client.register_script(script)
        self.epoch, self.zone, self.retention, self.cluster = epoch, zone, retention, cluster
        self.prefix = prefix.removesuffix(":")  # as Go hosts do

    def next(self, name, n=1):
        """Returns the first of n consecutive IDs. After an error of the connection, call again."""
        start = f"{self.prefix}:{{{name}}}" if self.cluster else f"{self.prefix}:{name}"
        state = f"{start}:state" if self.cluster else f"{self.prefix}:state"
        date, side = int(time.time() + self.zone) // DAY, ""  # a guess, which the script checks
        for _ in range(10):
            day_key = start + time.strftime(":%Y:%m:%d", time.gmtime(date * DAY))
            args = [self.epoch, self.zone, date, self.retention, n, side]
            reply = self.script([state, day_key, f"{start}:history"], args)
            word, *details = text(reply).split("\n")[-1].split()
            if word.isdigit():
                return int(word)
            elif word == "wait":
                time.sleep(int(details[0]) / 1e6)
            elif word == "date":
                date = int(details[0])
            elif word == "side":
                side = self.client.get(f"{self.prefix}:{{1}}:mark") or "none"
            elif word != "again":
                break
        raise RuntimeError(f"redisid refuses {name!r}: {' '.join([word, *details])}")


def text(reply):
    return reply.decode() if isinstance(reply, bytes) else reply
