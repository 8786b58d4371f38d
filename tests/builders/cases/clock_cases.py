"""Times fail; dates, in any zone, pass."""

import asyncio
import calendar
import functools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, timezone
from email.utils import formatdate
from time import time as seconds_now
from zoneinfo import ZoneInfo

import cachetools
import jinja2
import pydantic
import pytest
from freezegun import freeze_time

breaks, holds = pytest.mark.breaks, pytest.mark.holds

STARTED = datetime.now().strftime("%H:%M")
STARTED_ON = date.today()


@breaks("clock")
def test_minutes(prefixguard):
    def render():
        now = datetime.now()  # blamed
        return f"You sell ferry tickets.\nIt is {now:%H:%M}."

    prefixguard.assert_stable(render)


@breaks("clock")
def test_hour_only(prefixguard):
    prefixguard.assert_stable(lambda: f"Hour: {datetime.now(UTC).hour}")  # blamed


@breaks("clock")
def test_hour_in_a_half_hour_zone(prefixguard):
    zone = ZoneInfo("Asia/Kolkata")
    prefixguard.assert_stable(lambda: f"Hour: {datetime.now(zone):%H}")  # blamed


@breaks("clock")
def test_minutes_in_the_zone_whose_midnight_is_near(prefixguard):
    zone = ZoneInfo("America/Noronha")
    prefixguard.assert_stable(lambda: f"{datetime.now(zone):%Y-%m-%d %H:%M}")  # blamed


@breaks()
def test_microseconds(prefixguard):
    prefixguard.assert_stable(lambda: f"Now: {datetime.now().isoformat()}")  # blamed


@breaks("clock")
def test_strftime(prefixguard):
    prefixguard.assert_stable(lambda: time.strftime("It is %H:%M."))  # blamed


@breaks("clock")
def test_function_imported_by_name(prefixguard):
    prefixguard.assert_stable(lambda: f"Minute {seconds_now() // 60}")  # blamed


@breaks("clock")
def test_time_read_inside_a_library(prefixguard):
    prefixguard.assert_stable(lambda: f"Date: {formatdate()[:22]}")  # blamed


@breaks("clock")
def test_one_volatile_read_among_harmless_ones(prefixguard):
    def render():
        began = time.time()
        today = date.today()
        clock = datetime.now().strftime("%H:%M")  # blamed
        assert time.time() >= began
        return f"Today is {today}.\nThe time is {clock}."

    prefixguard.assert_stable(render)


@breaks("clock")
def test_dataclass_default_factory(prefixguard):
    @dataclass
    class Context:
        now: datetime = field(default_factory=datetime.now)

    prefixguard.assert_stable(lambda: f"It is {Context().now:%H:%M}.")  # blamed


@breaks("clock")
def test_pydantic_default_factory(prefixguard):
    class Context(pydantic.BaseModel):
        now: datetime = pydantic.Field(default_factory=datetime.now)

    prefixguard.assert_stable(lambda: f"It is {Context().now:%H:%M}.")  # blamed


@breaks("clock")
def test_clock_as_default_argument(prefixguard):
    def render(clock=time.time):
        return f"Minute {clock() // 60}"  # blamed

    prefixguard.assert_stable(render)


@breaks("clock")
def test_clock_read_in_a_thread(prefixguard):
    def read():
        return time.time() // 60  # blamed

    def render():
        with ThreadPoolExecutor(1) as pool:
            return f"Minute {pool.submit(read).result()}"

    prefixguard.assert_stable(render)


@breaks("clock")
def test_jinja_template(prefixguard):
    template = jinja2.Template("Harbour desk.\nTime: {{ now.strftime('%H:%M') }}")
    prefixguard.assert_stable(lambda: template.render(now=datetime.now()))  # blamed


@breaks("clock")
def test_time_behind_a_ttl_cache(prefixguard):
    @cachetools.cached(cachetools.TTLCache(1, ttl=300))
    def clock():
        return datetime.now().strftime("%H:%M")  # blamed

    prefixguard.assert_stable(lambda: f"It is {clock()}.")


@breaks("clock")
@freeze_time("2024-03-05 10:15")
def test_time_under_freezegun(prefixguard):
    prefixguard.assert_stable(lambda: f"It is {datetime.now():%H:%M}.")  # blamed


@breaks("clock")
def test_async_render_in_a_sync_test(prefixguard):
    async def render():
        await asyncio.sleep(0.001)
        return f"It is {datetime.now():%H:%M}."  # blamed

    prefixguard.assert_stable(render)


@breaks("clock")
@pytest.mark.asyncio
async def test_async_test(prefixguard):
    async def render():
        await asyncio.sleep(0.001)
        return f"It is {datetime.now():%H:%M}."  # blamed

    await prefixguard.assert_stable_async(render)


@breaks("restart")
def test_time_read_at_import(prefixguard):
    prefixguard.assert_stable(lambda: f"Up since {STARTED}.")


@functools.cache
def first_asked():
    return datetime.now().strftime("%H:%M")


@breaks("restart")
def test_time_behind_lru_cache(prefixguard):
    prefixguard.assert_stable(lambda: f"First asked at {first_asked()}.")


@breaks()
def test_time_read_before_the_render(prefixguard):
    prompt = f"It is {datetime.now():%H:%M}."
    prefixguard.assert_stable(lambda: prompt)


@breaks("midnight", exactly=True)
def test_date_when_midnight_is_asked_for(prefixguard):
    def render():
        return f"Today is {date.today()}."  # blamed

    prefixguard.assert_stable(render, extra_mutations=["midnight"])


@breaks("timezone", exactly=True)
def test_zone_name_when_timezone_is_asked_for(prefixguard):
    prefixguard.assert_stable(lambda: time.strftime("Zone: %Z"), extra_mutations=["timezone"])


@holds
def test_local_date(prefixguard):
    prefixguard.assert_stable(lambda: f"Today is {date.today()}.")


@holds
def test_utc_date_and_weekday(prefixguard):
    prefixguard.assert_stable(lambda: f"Today is {datetime.now(UTC):%A, %d %B %Y}.")


@holds
@pytest.mark.parametrize(
    "zone",
    [
        "America/Noronha",
        "America/St_Johns",
        "Atlantic/Cape_Verde",
        "America/Sao_Paulo",
        "America/Los_Angeles",
        "Asia/Kathmandu",
        "Pacific/Kiritimati",
        "Pacific/Pago_Pago",
    ],
)
def test_date_in_a_named_zone(prefixguard, zone):
    prefixguard.assert_stable(lambda: f"Today is {datetime.now(ZoneInfo(zone)).date()}.")


@holds
def test_date_at_every_offset(prefixguard):
    for hours in range(-12, 15):
        zone = timezone(timedelta(hours=hours))
        prefixguard.assert_stable(lambda zone=zone: f"Today is {datetime.now(zone).date()}.")


@holds
def test_date_read_at_import(prefixguard):
    prefixguard.assert_stable(lambda: f"Today is {STARTED_ON}.")


@holds
def test_date_behind_a_ttl_cache(prefixguard):
    today = cachetools.cached(cachetools.TTLCache(1, ttl=60))(date.today)
    prefixguard.assert_stable(lambda: f"Today is {today()}.")


@holds
def test_date_behind_lru_cache(prefixguard):
    today = functools.cache(date.today)
    prefixguard.assert_stable(lambda: f"Today is {today()}.")


@holds
def test_month_and_zone_name(prefixguard):
    def render():
        return f"{calendar.month_name[time.localtime().tm_mon]}, {time.strftime('%Z')}"

    prefixguard.assert_stable(render)


@holds
@freeze_time("2024-03-05 23:59:30")
def test_date_frozen_just_before_midnight(prefixguard):
    prefixguard.assert_stable(lambda: f"Today is {datetime.now().date()}.")


@holds
def test_fixed_text_that_looks_like_a_time(prefixguard):
    opened = datetime(2020, 5, 17, 9, 30)
    prefixguard.assert_stable(lambda: f"We opened at {opened.isoformat()}; we close at 17:45.")


@holds
def test_time_that_is_only_logged(prefixguard):
    log = []

    def render():
        log.append(f"rendered at {datetime.now()} after {time.monotonic()}")
        return "You sell ferry tickets."

    prefixguard.assert_stable(render)


@holds
def test_render_that_waits_with_timeouts(prefixguard):
    async def render():
        await asyncio.wait_for(asyncio.sleep(0.001), timeout=5)
        threading.Event().wait(0.001)
        return "You sell ferry tickets."

    prefixguard.assert_stable(render)


@holds
def test_sync_render_that_runs_its_own_loop(prefixguard):
    prefixguard.assert_stable(lambda: asyncio.run(asyncio.sleep(0, "You sell ferry tickets.")))


@holds
def test_masked_time(prefixguard):
    prefixguard.assert_stable(lambda: f"It is {datetime.now():%H:%M}.", mask=[r"\d\d:\d\d"])


@holds
def test_skipped_clock_also_leaves_restart(prefixguard):
    reason = "the desk shows the time on purpose"
    prefixguard.assert_stable(lambda: f"Hour {datetime.now():%H}", skip={"clock": reason})
