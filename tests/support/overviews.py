"""Pressing keys on the browser and the dashboard, whose contents arrive from threads."""

import asyncio


async def arrived(annotator):
    async with asyncio.timeout(60):
        while True:
            await annotator.settled()
            screen = annotator.app.screen
            if not (getattr(screen, "working", False) or getattr(screen, "pending", False)):
                await annotator.settled()
                if not getattr(annotator.app.screen, "working", False):
                    return
            await asyncio.sleep(0.03)


async def look(annotator, *keys):
    """The screen, once all that these keys ask for is on it. A list is typed ahead in one burst."""
    for key in keys:
        await annotator.type_ahead(*(key if isinstance(key, list) else [key]))
        await arrived(annotator)
    return annotator.screen


def line_with(screen, text):
    return next(line for line in screen.splitlines() if text in line)
