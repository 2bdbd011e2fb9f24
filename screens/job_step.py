"""Step 3: what to run, and the rank map that follows from it."""

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal, Vertical
from textual.widgets import Input, Select, TextArea

from rankwizard.checks.gpus import gpu_title
from rankwizard.errors import InputError
from rankwizard.job.model import TEST_JOB, Settings
from rankwizard.launchers.placement import place_ranks
from rankwizard.screens.job_fields import Field, job_fields
from rankwizard.screens.step import Step
from rankwizard.screens.widgets import Label, MouseButton, Table, fitted
from rankwizard.text import count, join_words
from rankwizard.workbench import Workbench

_ALL_HOSTS = -1
_MOST_MAP_ROWS = 1024


class SetupArea(TextArea):
    """A text area, because a job file's `setup` may have several lines."""

    @property
    def value(self) -> str:
        return self.text

    @value.setter
    def value(self, text: str) -> None:
        self.load_text(text)

    def on_key(self, event: events.Key) -> None:
        if (event.key == "up" and self.cursor_at_first_line) or (event.key == "down" and self.cursor_at_last_line):
            event.prevent_default()
            event.stop()
            self.screen.focus_previous() if event.key == "up" else self.screen.focus_next()


class JobStep(Step):
    TITLE = "Job"
    BINDINGS = [
        Binding("ctrl+t", "test_job", "Test job", tooltip="Use the built-in test job, or go back to your script."),
        Binding("tab", "app.focus_next", "Next field", tooltip="Next field. The arrow keys work too."),
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench)
        self._fields = job_fields(workbench.launcher)
        self._scope: int | None = None
        """The host whose own settings are shown, or None for those of the whole job."""
        self._typed: dict[tuple[str | None, str], str] = {}
        """By host name and setting. It keeps text that is not valid yet, and so is not in the job."""
        self._script_before_test_job = ""

    def compose(self) -> ComposeResult:
        yield Label("What do you want to run?", classes="question")
        with Container(id="job-body"):
            with Vertical(id="job-form"):
                with Horizontal(classes="field"):
                    yield Label("Settings for", classes="field-label")
                    yield Select([("all hosts", _ALL_HOSTS)], allow_blank=False, compact=True)
                    yield MouseButton("Use the test job")
                for field in self._fields.values():
                    with Horizontal(classes="field"):
                        yield Label(field.label, classes="field-label")
                        if field.setting == "setup":
                            yield SetupArea(id=field.setting, compact=True, highlight_cursor_line=False)
                        else:
                            yield Input(id=field.setting, compact=True, select_on_focus=False)
                yield Label(classes="hint", id="job-hint")
            with Vertical(id="rank-map"):
                yield Label(id="world-size")
                yield Label(
                    "A rank is one running copy of your script. The global rank numbers it in the whole job, "
                    "the local rank on its host. Neither is a GPU's number.",
                    classes="explanation",
                )
                yield Table(cursor_type="none")

    def enter(self) -> None:
        hosts = self.workbench.job.hosts
        scopes = [(self.ink(f"only {host.name}"), index) for index, host in enumerate(hosts)]
        self.query_one(Select).set_options([(Text("all hosts"), _ALL_HOSTS), *scopes])
        self._show_scope(None)
        self._widget("command").focus()

    def may_go_on(self) -> bool:
        for field in self._fields.values():  # the message about the last key may still be on its way
            self._take(field, self._widget(field.setting).value)
        job = self.workbench.job
        for scope in (None, *range(len(job.hosts))):
            for field in self._fields.values():
                if problem := self._problem(scope, field):
                    self._point_at(scope, field.setting, problem)
                    return False
        if not all(job.settings_for(host).command for host in job.hosts):
            self._point_at(None, "command", "Name your script, or press Ctrl+T for the test job.")
            return False
        return True

    def redraw(self) -> None:
        for field in self._fields.values():
            widget = self._widget(field.setting)
            widget.placeholder = self._placeholder(field)
            widget.set_class(self._problem(self._scope, field) is not None, "-wrong")
        self._draw_hint()
        self._draw_rank_map()

    @on(MouseButton.Pressed)
    def action_test_job(self) -> None:
        script = self._widget("command")
        if script.value.strip() == TEST_JOB:
            script.value = self._script_before_test_job
        else:
            self._script_before_test_job, script.value = script.value, TEST_JOB
        self._take(self._fields["command"], script.value)

    @on(Select.Changed)
    def _change_scope(self, event: Select.Changed) -> None:
        if isinstance(event.select.value, int):
            self._show_scope(None if event.select.value == _ALL_HOSTS else event.select.value)

    @on(Input.Changed)
    @on(TextArea.Changed)
    def _read_field(self, event: Input.Changed | TextArea.Changed) -> None:
        setting = event.control.id or ""
        self._take(self._fields[setting], self._widget(setting).value)

    @on(Input.Submitted)
    def _next_field(self) -> None:
        self.screen.focus_next()

    def _take(self, field: Field, text: str) -> None:
        self._typed[self._scope_name(self._scope), field.setting] = text
        if not self._problem(self._scope, field):
            self.workbench.set_job(
                self.workbench.job.with_settings(self._scope, **{field.setting: field.value_of(text)})
            )
        self.say("")
        self.redraw()

    def _widget(self, setting: str) -> Input | SetupArea:
        widget = self.query_one(f"#{setting}")
        assert isinstance(widget, Input | SetupArea)
        return widget

    def _scope_name(self, scope: int | None) -> str | None:
        return None if scope is None else self.workbench.job.hosts[scope].name

    def _own_settings(self) -> Settings:
        job = self.workbench.job
        return job.settings if self._scope is None else job.hosts[self._scope].settings

    def _problem(self, scope: int | None, field: Field) -> str | None:
        try:
            field.value_of(self._typed.get((self._scope_name(scope), field.setting), ""))
        except InputError as error:
            return str(error)
        return None

    def _show_scope(self, scope: int | None) -> None:
        self._scope = scope
        for field in self._fields.values():
            value = getattr(self._own_settings(), field.setting)
            typed = self._typed.get((self._scope_name(scope), field.setting))
            # What was typed stays as it was typed, unless a fix has changed the setting since.
            keep = typed is not None and (self._problem(scope, field) or field.value_of(typed) == value)
            text = typed if keep and typed is not None else field.text_of(value)
            widget = self._widget(field.setting)
            if widget.value != text:
                with widget.prevent(Input.Changed, TextArea.Changed):
                    widget.value = text
                if isinstance(widget, Input):
                    widget.action_end()
        self.redraw()

    def _point_at(self, scope: int | None, setting: str, problem: str) -> None:
        self.query_one(Select).value = _ALL_HOSTS if scope is None else scope
        self._widget(setting).focus()
        self.say(problem)

    def _placeholder(self, field: Field) -> str:
        job = self.workbench.job
        if self._scope is not None and (shared := getattr(job.settings, field.setting)) is not None:
            return f"as for all hosts: {field.text_of(shared)}"
        if field.setting != "python":
            return field.placeholder
        hosts = job.hosts if self._scope is None else [job.hosts[self._scope]]
        if any(job.settings_for(host).setup for host in hosts):
            return "the one that the set-up line activates"
        pythons = ((host, self.workbench.default_python(host)) for host in hosts)
        paths = {python and self.workbench.facts(host).shorten(python.path) for host, python in pythons}
        return f"found: {paths.pop()}" if len(paths) == 1 and None not in paths else field.placeholder

    @on(events.DescendantFocus)
    def _draw_hint(self) -> None:
        focused = self.screen.focused
        field = self._fields.get(focused.id or "") if focused else None
        hint = self.ink("Each setting can be given for all hosts, and again for one host that differs.")
        if field and (problem := self._problem(self._scope, field)):
            hint = self.ink(f"✗ {problem}", "error")
        elif field:
            hint = self.ink(field.hint)
            if field.setting == "command" and self._own_settings().command == (TEST_JOB,):
                hint = self.ink(
                    "The test job adds up a number from every rank, then trains a tiny model. It needs no files."
                )
            own = [host.name for host in self.workbench.job.hosts if getattr(host.settings, field.setting) is not None]
            if own and self._scope is None:
                hint = self.ink(f"Not used on {join_words(own)}: see `Settings for`. ", "warning") + hint
        self.query_one("#job-hint", Label).show(hint)

    def _draw_rank_map(self) -> None:
        ink, job, survey = self.ink, self.workbench.job, self.workbench.survey()
        placements = place_ranks(job, survey.hosts)
        rows: list[list[Text]] = []
        for host, facts, placement in zip(job.hosts, survey.hosts, placements, strict=True):
            titles = {gpu.index: gpu_title(gpu) for gpu in (facts.gpus.devices if facts.gpus else ())}
            for local_rank, rank in enumerate(placement.ranks[: max(0, _MOST_MAP_ROWS - len(rows))]):
                gpu = placement.gpu_of(local_rank)
                if gpu is not None:
                    device = ink(f"{gpu}  {titles.get(gpu, '')}")
                elif placement.gpus:
                    device = ink("! none left", "warning")
                else:
                    device = ink("none (CPU)" if facts.gpus else "not known yet", "muted")
                rows.append(
                    [fitted(ink(host.name), 24), Text(str(local_rank)), ink(str(rank), bold=True), fitted(device, 26)]
                )
        self.query_one(Table).show([(Text(name), None) for name in ("Host", "Local rank", "Global rank", "GPU")], rows)
        world_size = placements[-1].ranks[-1] + 1
        total = f"{count(world_size, 'rank')} on {count(len(job.hosts), 'host')}, so the world size is {world_size}."
        self.query_one("#world-size", Label).show(ink(f"Rank map: {total}", "primary", bold=True))
