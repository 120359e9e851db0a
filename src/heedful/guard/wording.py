"""All that the guard says, in one call's language: the policy's own lines, or else the language file's."""

import re
from dataclasses import dataclass

from babel.units import format_unit

from heedful.guard.language import Language, load
from heedful.guard.policy import Line, LineName, Policy


@dataclass(frozen=True)
class Wording:
    policy: Policy
    language: Language

    def of(self, line: Line) -> str:
        """heedful's own English lines are translated. One that lacks this language is given in its first."""
        if isinstance(line, str):
            return self.language.translate(line) or line
        return self._own(line) or next(iter(line.values()))

    def line(self, name: LineName) -> str:
        """Empty in a language with no file, unless the policy has it."""
        given = self.policy.lines.get(name, {})
        return given if isinstance(given, str) else self._own(given) or self.language.lines.get(name, "")

    def warning(self, kind: str) -> str:
        """One sentence for a caller who may have been deceived."""
        return self.line("warning") or (self.language.warnings or load().warnings)[kind]

    def put_off(self, hours: float) -> str:
        line = self.line("put_off")
        locale = self.language.locale if line else "en"
        count, unit = (hours, "hour") if hours % 1 == 0 else (hours * 60, "minute")
        if hours > 24 and hours % 24 == 0:
            count, unit = hours / 24, "day"
        spoken = format_unit(round(count), f"duration-{unit}", locale=locale)
        return (line or load().lines["put_off"]).replace("{wait}", spoken)

    def whole(self, question: str, warning: str) -> str:
        keypad = self.line("keypad") if self.policy.keypad.offer else ""
        return " ".join(filter(None, [warning, question, keypad]))

    def bare(self, line: str) -> str:
        """The reverse of `whole`."""
        line = line.removesuffix(self.whole("", "")).strip()
        warning = next(filter(line.startswith, map(self.warning, load().warnings)), "")
        return line.removeprefix(warning).strip()

    def ends_the_matter(self, line: str) -> bool:
        """Whether it is what an escalation says."""
        waits = filter(None, (rule.cool_off_hours for rule in self.policy.tools.values()))
        ours = self.of(self.policy.handover), self.of(self.policy.nobody_free), *map(self.put_off, waits)
        return line in map(str.strip, ours)

    def lacking(self) -> list[str]:
        """The lines that the policy gives by language, and not in this one."""
        policy = self.policy
        lines = {"handover": policy.handover, "nobody_free": policy.nobody_free}
        for tool, rule in policy.tools.items():
            lines |= {f"tools.{tool}.question": rule.question, f"tools.{tool}.action": rule.action or ""}
        return [name for name, line in lines.items() if isinstance(line, dict) and not self._own(line)]

    def _own(self, line: dict[str, str]) -> str | None:
        """For es-MX: its own, then es, then that of any other region."""
        code = self.language.code
        kin = (text for tag, text in line.items() if re.match(f"{re.escape(code)}-", tag))
        return line.get(self.language.tag) or line.get(code) or next(kin, None)
