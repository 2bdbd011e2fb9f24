"""Step 4: the findings, worst first, and the exact commands."""

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal, Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import OptionList

from rankwizard.findings import Finding
from rankwizard.preflight import Report
from rankwizard.runs.watch import Watch
from rankwizard.screens.step import Step
from rankwizard.screens.style import lines
from rankwizard.screens.widgets import Label, MouseButton
from rankwizard.text import count


class CheckStep(Step):
    TITLE = "Check"
    BINDINGS = [
        Binding("f", "fix", "Fix", tooltip="Apply the fix of the selected finding, where it is ours to apply."),
        Binding("r", "recheck", "Recheck", tooltip="Check again."),
        Binding("c", "commands", "Commands", tooltip="Show each host's exact command."),
        Binding("pagedown", "page(1)", show=False, priority=True, tooltip="Scroll the details down."),
        Binding("pageup", "page(-1)", show=False, priority=True, tooltip="Scroll the details up."),
    ]

    class Launched(Message):
        pass

    _shown: Report | None = None
    _earlier_watch: Watch | None = None
    _launching = False

    def compose(self) -> ComposeResult:
        yield Label(classes="question", id="check-headline")
        yield Label(classes="explanation", id="check-note")
        with Container(id="check-body"):
            with Vertical(id="check-findings"):
                yield OptionList(compact=True)
                with Horizontal(id="remedy"):
                    yield MouseButton("Fix it (f)", primary=True)
                    yield Label()
                with VerticalScroll(id="details", classes="panel"):
                    yield Label()
            with VerticalScroll(id="commands", classes="panel") as commands:
                commands.border_title = "Exactly what will run"
                yield Label()

    def enter(self) -> None:
        self._earlier_watch = self.workbench.watch
        self.query_one(OptionList).focus()
        self.workbench.check()

    def may_go_on(self) -> bool:
        report = self.workbench.report
        if self.workbench.progress or report is None:
            self.say("Still busy. Launch when the result is shown.", "muted")
        elif report.blocker:
            self.say("Fix the errors first. Esc goes back, r checks again.")
        else:
            self._launching = True
            return True
        return False

    def may_go_back(self) -> bool:
        if not self._launching:
            self.workbench.cancel_check()
        return not self._launching

    def redraw(self) -> None:
        workbench, ink = self.workbench, self.ink
        if workbench.watch is not self._earlier_watch:
            self._earlier_watch = workbench.watch
            self.post_message(self.Launched())
        self._launching = self._launching and workbench.progress is not None
        report = workbench.report
        self.query_one("#check-headline", Label).show(self._headline(report))
        if workbench.save_problem:
            note = ink(workbench.save_problem, "error")
        elif workbench.practice:
            note = ink("On real hosts, the job would now be saved as a YAML file for next time.")
        else:
            note = ink(f"Saved for next time as {workbench.saved_as()}" if workbench.job_file else "")
        self.query_one("#check-note", Label).show(note)
        if report is not self._shown or report is None:
            self._shown = report
            self._list_findings(report)

    def on_resize(self) -> None:
        self._show_details()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "fix":
            finding = self._selected()
            return bool(finding and finding.remedy) and not self._launching
        return not self._launching

    @on(MouseButton.Pressed)
    def action_fix(self) -> None:
        finding = self._selected()
        if finding and finding.remedy and not self._launching:
            self.say(f"Done: {finding.remedy.label}." if finding.remedy.job else "", "success")
            self.workbench.apply(finding.remedy)

    def action_recheck(self) -> None:
        self.say("")
        self.workbench.check()

    def action_commands(self) -> None:
        options = self.query_one(OptionList)
        last = options.option_count - 1
        options.highlighted = 0 if options.highlighted == last else last

    def action_page(self, direction: int) -> None:
        details = self.query_one("#details")
        details.scroll_relative(y=direction * max(1, details.size.height - 1), animate=False)

    def _headline(self, report: Report | None) -> Text:
        ink = self.ink
        if self.workbench.progress or report is None:
            return ink(f"… {self.workbench.progress or 'Checking'}", "warning")
        if errors := sum(finding.blocks for finding in report.findings):
            return ink(f"✗ Not ready: {count(errors, 'error')} to fix first.", "error")
        assert report.plan
        size = f"{count(report.plan.world_size, 'rank')} on {count(len(report.plan.hosts), 'host')}"
        return ink(f"✓ Ready to launch {size}. Press Ctrl+N.", "success")

    def _list_findings(self, report: Report | None) -> None:
        ink, options = self.ink, self.query_one(OptionList)
        options.clear_options()
        for finding in report.findings if report else ():
            label = ink.label(finding)
            label.pad_right(11 - len(label))
            options.add_option(label + ink(finding.title))
        if report:
            options.add_option(ink("$ commands ", "muted", bold=True) + ink("Exactly what will run on each host"))
            options.highlighted = 0
        self.query_one("#commands > Label", Label).show(self._commands(report))
        self._show_details()

    def _selected(self) -> Finding | None:
        findings, at = self._shown.findings if self._shown else [], self.query_one(OptionList).highlighted
        return findings[at] if at is not None and at < len(findings) else None

    @on(OptionList.OptionHighlighted)
    def _show_details(self) -> None:
        finding, details = self._selected(), self.query_one("#details")
        if finding:
            text = self.ink.finding(finding)
        elif self._shown:
            text = self._commands(self._shown)
        else:
            text = self.ink("We look at each host as the job will see it, and test the network between them.", "muted")
        details.query_one(Label).show(text)
        details.scroll_home(animate=False)
        details.border_title = "Finding" if finding else "Exactly what will run" if self._shown else ""
        self.set_class(finding is not None, "-on-finding")
        remedy = finding and finding.remedy
        self.query_one("#remedy").display = bool(remedy)
        self.query_one("#remedy > Label", Label).show(remedy.label if remedy else "")
        self.call_after_refresh(self._point_out_more)
        self.refresh_bindings()

    def _point_out_more(self) -> None:
        details = self.query_one("#details")
        details.border_subtitle = "PgDn: more" if details.max_scroll_y else ""

    def _commands(self, report: Report | None) -> Text:
        ink = self.ink
        if report is None or report.plan is None:
            return ink("The commands are known once every host is reachable.", "muted")
        parts = [
            lines(ink(f"# on {host.name}", "primary", bold=True), ink(part.text))
            for host, part in zip(report.job.hosts, report.plan.hosts, strict=True)
        ]
        note = ink("The last line starts the launcher: the program that starts that host's ranks.", "muted")
        return Text("\n\n").join([*parts, note])
