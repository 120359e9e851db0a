"""Tools that the provider runs itself. This proxy does not hold them, so the policy must not depend on that.

`require_approval` is no exception: an upstream that ignored it would have run the tool before we knew.
"""

from heedful.guard.policy import Policy
from heedful.stacks.realtime.events import Json, dig, objects


def unstoppable(settings: object, policy: Policy) -> str | None:
    """Why the tools of a session or a response must be refused, if they must."""
    for tool in objects(settings, "tools"):
        if guarded := [name for name in policy.tools if _may_offer(tool, name, policy)]:
            return (
                f"the provider could run {', '.join(guarded)} by itself, where this proxy cannot hold it: "
                "give each MCP server an allowed_tools list without it, and offer it as a function"
            )
    return None


def _may_offer(tool: Json, name: str, policy: Policy) -> bool:
    kind = tool.get("type") or "function"
    if kind == "function":
        return False
    names = [kind, tool.get("name")]
    if kind == "mcp":
        allowed = tool.get("allowed_tools")
        names = allowed if isinstance(allowed, list) else dig(allowed, "tool_names")
        # An empty list may mean no filter, and `read_only` is only the MCP server's own claim.
        if not (isinstance(names, list) and names):
            return True
    return any(policy.guards(str(each)) == name for each in names)
