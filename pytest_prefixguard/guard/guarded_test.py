"""One run of one guarded test: its checks, and their verdicts turned into failures."""

import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_prefixguard import terms
from pytest_prefixguard.cache import head
from pytest_prefixguard.cache.views import minimum_tokens
from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.fake_provider import FakeProvider
from pytest_prefixguard.capture.tee import close_open_tees
from pytest_prefixguard.guard import arguments, notes, settings
from pytest_prefixguard.guard.errors import PrefixUnchecked
from pytest_prefixguard.guard.failure_text import FailureText
from pytest_prefixguard.guard.fingerprints import fingerprints
from pytest_prefixguard.guard.rendering import (
    prefixes_of,
    refuse_unreadable,
    render_conversation,
    requests_of,
    source_of,
)
from pytest_prefixguard.mutations.reads import Place, find_sender
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import Request
from pytest_prefixguard.trials.agent import Invoke
from pytest_prefixguard.trials.append_only import audit_conversation, audit_requests
from pytest_prefixguard.trials.check import (
    CHILD,
    TRAFFIC,
    Check,
    Checker,
    ConversationCheck,
    Inputs,
    SharingCheck,
    Traffic,
)
from pytest_prefixguard.trials.conversation import Conversation, Plan
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.origins import with_every_origin
from pytest_prefixguard.trials.results import Finding, Verdict
from pytest_prefixguard.trials.shrink import simplest
from pytest_prefixguard.trials.user_turns import UserTurns

# The second turn shows which request of the first one belongs to the conversation.
_OPENING_TURNS = 2


class GuardedTest:
    def __init__(self, item: pytest.Item, options: Options, checker: Checker, path: str) -> None:
        self.notes: list[dict[str, Any]] = []
        """For the summary: plain data on each check, which xdist can carry."""
        self.workspace: Path | None = None
        self._item = item
        self._checker = checker
        self._search_path = path
        self._checks = 0
        self._is_off = item.config.option.prefixguard_off
        self._bad_marker: pytest.UsageError | None = None
        try:
            options = settings.marker_options(options, item)
        except pytest.UsageError as error:
            self._bad_marker = error
        self.traffic = Traffic(options, source_of(getattr(item, "function", None)))
        item.stash[TRAFFIC] = self.traffic
        self._capture: Capture | None = None
        is_marked = bool(item.get_closest_marker("prefixguard"))
        # A test that checks for itself has chosen its own options.
        asks = "prefixguard" in getattr(item, "fixturenames", ())
        self._is_surveyed = item.config.option.prefixguard_all and not (is_marked or asks)
        self.traffic.options = replace(options, is_survey=self._is_surveyed)
        if is_marked or self._is_surveyed:
            mode = Mode.FAKE if options.fake else Mode.OBSERVE
            has_children = not self._is_off and CHILD not in item.config.stash
            self._capture = Capture(
                mode,
                provider=FakeProvider(options.replies),
                keeps_responses=has_children and not options.fake,
                subprocesses=True,
                find_sender=find_sender,
                keeps_answers=True,
            ).__enter__()
            self.traffic.sent, self.traffic.capture = self._capture.requests, self._capture

    def close(self) -> None:
        if self._capture:
            self._capture.__exit__()
            if self._capture.keeps_responses:
                close_open_tees()

    def _temporary_folders(self) -> dict[str, Path]:
        fixtures = getattr(self._item, "funcargs", None) or {}
        folders = {"tmp_path": fixtures.get("tmp_path"), "workspace": self.workspace}
        return {name: folder for name, folder in folders.items() if folder}

    def before_call(self) -> None:
        __tracebackhide__ = True
        if self._bad_marker:
            raise self._bad_marker

    async def assert_stable(
        self, render: Callable[..., object], invoke: Invoke, strategy: Any, given: Mapping[str, Any]
    ) -> Prefix:
        __tracebackhide__ = True
        arguments.function(render, "assert_stable", "to call under each mutation", "build")
        options = settings.updated(self.traffic.options, given, "assert_stable")

        def render_with(*value: object) -> Awaitable[tuple[Prefix, ...]]:
            return prefixes_of(
                requests_of(partial(render, *value), invoke, options, lambda: sent.append(True))
            )

        sent: list[bool] = []
        check = Check(
            self._checks,
            options,
            source_of(render),
            render_with,
            got_fake_replies=lambda: bool(sent),
            temporary_folders=self._temporary_folders,
        )
        if strategy is not None:
            arguments.strategy(strategy)
            plain = partial(render_with, simplest(strategy))
            check = replace(check, render=plain, inputs=Inputs(strategy, render_with))
        self._checks += 1
        note = self._begin(options)
        prefixes, verdict = await self._checker.run_check(self._item, check)
        self._conclude(note, options, prefixes, verdict, check.source)
        return prefixes[0]

    async def assert_shared(
        self,
        render: Callable[[Any], object],
        invoke: Invoke,
        values: object,
        at_least: object,
        given: Mapping[str, Any],
    ) -> None:
        __tracebackhide__ = True
        arguments.function(render, "assert_shared", "to call with each value", "build")
        options = settings.updated(self.traffic.options, given, "assert_shared")
        sent: list[bool] = []

        def render_with(value: object) -> Awaitable[list[Request]]:
            return requests_of(partial(render, value), invoke, options, lambda: sent.append(True))

        sharing = SharingCheck(arguments.values(values), render_with, arguments.share(at_least))
        check = Check(
            self._checks,
            options,
            source_of(render),
            sharing.render_all,
            sharing=sharing,
            got_fake_replies=lambda: bool(sent),
            temporary_folders=self._temporary_folders,
        )
        self._checks += 1
        note = self._begin(options)
        prefixes, verdict = await self._checker.run_check(self._item, check)
        self._conclude(note, options, prefixes, verdict, check.source)

    async def assert_append_only(
        self,
        make_agent: Callable[..., object],
        invoke: Invoke,
        turns: int,
        call: object,
        say: object,
        explore: int,
        given: Mapping[str, Any],
    ) -> Conversation:
        __tracebackhide__ = True
        arguments.function(make_agent, "assert_append_only", "that makes a new agent", "make_agent")
        options = settings.updated(self.traffic.options, given, "assert_append_only")
        turns = arguments.whole_number("turns", turns, _OPENING_TURNS)
        explore = arguments.whole_number("explore", explore, 0)
        user = UserTurns(arguments.turns_to_say(say))
        plan = Plan(make_agent, invoke, turns, arguments.calls(call), explore, options, user)
        return await self.check_conversation(plan)

    async def check_conversation(self, plan: Plan, *, is_command: bool = False) -> Conversation:
        __tracebackhide__ = True
        options, turns = plan.options, plan.turns
        opening = min(turns, _OPENING_TURNS)
        conversation_check: ConversationCheck = ConversationCheck(
            plan, lambda: render_conversation(conversation_check, opening)
        )
        check = Check(
            self._checks,
            options,
            None if is_command else source_of(plan.make_agent),
            partial(render_conversation, conversation_check, turns),
            conversation_check=conversation_check,
            is_command=is_command,
            temporary_folders=self._temporary_folders,
        )
        self._checks += 1
        note = self._begin(options)
        prefixes, verdict = await self._checker.run_check(self._item, check)
        if conversation := conversation_check.conversation:
            heads = (head(request) for request in conversation.requests)
            prefixes = tuple(dict.fromkeys((*prefixes, *heads))) if options.forbid else prefixes
            note.update(turns=turns, hit_rate=conversation.hit_rate)
            if CHILD not in self._item.config.stash:
                note.update(notes.of_run(audit_conversation(conversation, options)))
                note["remarks"] += (*verdict.remarks, *conversation.warnings)
                note.update(notes.of_command(conversation) if is_command else {})
                note["accepted"] += notes.of_accepted(verdict.accepted)
        self._conclude(note, options, prefixes, verdict, check.source)
        assert conversation
        return conversation

    def needs_children(self) -> bool:
        """Whether the verdict on what the test sent and observed has to come from them."""
        is_unreadable = self._capture and self._capture.unreadable
        return bool(self.traffic.heads()) and not is_unreadable and not self._is_too_short()

    def _is_too_short(self) -> bool:
        """Whether the request is too short to be cached, so `--prefixguard-all` lets it pass."""
        sent = self.traffic.sent if self._is_surveyed else ()
        return bool(sent) and all(map(_is_under_minimum, sent))

    def stop_watching(self) -> None:
        """Fix the list of requests, so that what fixtures send in teardown is not judged."""
        self.traffic.sent = list(self.traffic.sent)

    def after_call(self) -> None:
        """Judge what the test sent and observed. Under `--prefixguard-all`, only a change fails."""
        __tracebackhide__ = True
        if (
            self._is_surveyed
            and not self.traffic.sent
            and not (self._capture and self._capture.unreadable)
        ):
            return
        try:
            self._judge_whole_test()
        except PrefixUnchecked as error:
            if not self._is_surveyed:
                raise
            note = self.notes[-1] if self.notes else self._begin(self.traffic.options)
            note.update(surveyed=True, problem=str(error).partition("\n")[0])

    def _judge_whole_test(self) -> None:
        __tracebackhide__ = True
        heads = self.traffic.heads()
        if self._capture:
            if self._capture.unreadable:
                self._begin(self.traffic.options)
            refuse_unreadable(self._capture)
        # A marker may be there only to give options to the fixture's checks.
        if not heads and not self.traffic.observed and (self._checks or not self._capture):
            return
        note = self._begin(options := self.traffic.options)
        if self._is_too_short():
            note.update(notes.of_prefix(heads[0] if heads else Prefix()), outcome="too-short")
            self._fingerprint(note, options, heads)
            return
        if not heads and not (self._is_surveyed and len(self.traffic.sent) > 1):
            raise PrefixUnchecked(f"no prefix to check: {self._why_nothing()}")
        verdict = self._checker.whole_test(self._item) if heads else Verdict()
        verdict = self._with_own_run(note, verdict)
        self._conclude(note, options, heads or [Prefix()], verdict, self.traffic.source)

    def _with_own_run(self, note: dict[str, Any], verdict: Verdict) -> Verdict:
        """Combine the children's verdict on the tools and system prompt with ours on this run."""
        if CHILD in self._item.config.stash:
            return verdict
        audited = audit_requests(self.traffic.sent, self.traffic.answers, self.traffic.options)
        note.update(notes.of_run(audited))
        own, childs = audited.finding, verdict.in_run
        if childs and childs.mutation:
            return verdict
        if own and own.miss and childs and childs.miss and own.miss.cause == childs.miss.cause:
            own = replace(own, origins=childs.origins)
        findings = verdict.findings
        if self._is_surveyed:
            findings = tuple(each for each in findings if not _is_on_short_request(each))
        return replace(verdict, findings=findings, in_run=own)

    def _why_nothing(self) -> str:
        if self.traffic.sent or self.traffic.observed or not self._capture:
            return "the test's requests have no tools and no system prompt"
        return (
            f"the test {self._capture.sent_nothing()} and observed none. Requests are seen in "
            "httpx, requests, botocore, aiohttp and urllib; if the test mocks the SDK or uses "
            "another library, hand the request to prefixguard.observe()"
        )

    def _begin(self, options: Options) -> dict[str, Any]:
        __tracebackhide__ = True
        note: dict[str, Any] = {
            "outcome": "unchecked",
            "skip": options.skip,
            "allow": options.allow,
        }
        self.notes.append(note)
        if not options.active and not options.forbid:
            raise pytest.UsageError("no mutation is left to run, so nothing would be checked")
        need_git = [mutation.name for mutation in options.active if mutation.needs_git]
        if need_git and not self._is_off and not shutil.which("git", path=self._search_path):
            raise PrefixUnchecked(
                f"git was not found on PATH, and {', '.join(need_git)} cannot run without it; "
                f"install git, or leave them out with {terms.option('skip')}"
            )
        return note

    def _fingerprint(
        self, note: dict[str, Any], options: Options, prefixes: Sequence[Prefix]
    ) -> None:
        config = self._item.config
        if config.option.prefixguard_report and CHILD not in config.stash:
            note["fingerprints"] = fingerprints(prefixes, options, config.rootpath)

    def _conclude(
        self,
        note: dict[str, Any],
        options: Options,
        prefixes: Sequence[Prefix],
        verdict: Verdict,
        source: Place | None,
    ) -> None:
        __tracebackhide__ = True
        text = FailureText(self._item, options.forbid)
        note.update(notes.of_prefix(prefixes[0]), untouched=list(verdict.untouched))
        self._fingerprint(note, options, prefixes)
        # Where no line is to blame, reports point at the test.
        at_test = {"origin": [str(self._item.path), (self._item.location[1] or 0) + 1]}
        for number, pattern in enumerate(options.forbid, 1):
            if found := next(filter(None, (prefix.find(pattern) for prefix in prefixes)), None):
                problem = f"{found.block} contains forbidden text"
                note.update(at_test, outcome="changed", mutations=["forbid"], problem=problem)
                raise text.forbidden(number, found)
        if verdict.failed:
            verdict = with_every_origin(verdict, source)
            # Some mutations cannot reach a program in another language, so they have not passed.
            tried = len(options.for_renders) if note.get("is_python", True) else 0
            error = text.failure(verdict, tried)
            if not isinstance(error, PrefixUnchecked):
                note.update(at_test | notes.of_change(verdict, error))
            raise error
        largest = max(prefixes, key=lambda prefix: prefix.tokens)
        if options.max_tokens and largest.tokens > options.max_tokens:
            error = text.too_large(largest, options.max_tokens)
            note.update(at_test | notes.of_change(verdict, error), mutations=["max_tokens"])
            raise error
        note["outcome"] = "unmutated" if self._is_off else "stable"


def _is_on_short_request(finding: Finding) -> bool:
    requests = finding.miss.requests if finding.miss else ()
    return bool(requests) and all(map(_is_under_minimum, requests))


def _is_under_minimum(request: Request) -> bool:
    return request.prompt.tokens < minimum_tokens(request)
