"""Install conda-forge's OpenJDK into the folder given."""

import asyncio
import sys

import rattler


async def install(prefix: str) -> None:
    """Solve for Java 21 on this platform, and install it."""
    records = await rattler.solve(["conda-forge"], ["openjdk 21.*"], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
