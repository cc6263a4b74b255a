"""The settings table, and how flags, code and the environment combine."""

import inspect
import logging
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError

from quiesce.model.durations import positive_seconds, retention_seconds, seconds
from quiesce.model.errors import StartupError
from quiesce.model.grants import Grants, read_grants, read_scopes
from quiesce.model.names import suggestion

logger = logging.getLogger("quiesce")

PREFIX = "QUIESCE_"
SECRETS = frozenset({"admin_secret", "database_password", "oidc_client_secret"})
_SIZES = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    f"{letter}{suffix}": base**power
    for power, letter in enumerate("kmg", 1)
    for suffix, base in {"": 1_000, "b": 1_000, "i": 1_024, "ib": 1_024}.items()
}
# After a leading zero, a comma is a decimal point.
_WHOLE_NUMBER = r"\d[\d_]{0,12}|(?!0)\d{1,3}(?:,\d{3}){1,3}"
_SIZE = re.compile(rf"(?P<whole>{_WHOLE_NUMBER})(?:\.(?P<fraction>\d\d?))?\s*(?P<unit>[a-z]*)")
# A renewal is due every quarter of a lease, and needs a turn at the GIL, a round trip and a commit.
_MIN_LEASE = 0.1
_ADVICE_FOR_NON_SETTINGS = {
    "deps": "; give it to host.lifespan(app, deps=...)",
    **{name: f"; give it to the server, as in `quiesce serve --{name}`" for name in ("host", "port", "workers")},
}


class InvalidSetting(StartupError, ValueError):
    """A setting with a bad name or value."""


def _count(value: Any) -> int:
    is_whole_float = isinstance(value, float) and value.is_integer()
    text = str(int(value) if is_whole_float else value).strip()
    if not re.fullmatch(_WHOLE_NUMBER, text) or not 0 < _digits(text) < 2**31:
        raise ValueError(f"{value!r:.60} is not a whole number from 1 to 2,147,483,647")
    return _digits(text)


def _optional_count(value: Any) -> int | None:
    return None if _is_unset(value) else _count(value)


def _is_unset(value: Any) -> bool:
    return str(value).strip().lower() in ("none", "unset", "off")


def _digits(text: str) -> int:
    return int(re.sub(r"\D", "", text))


def _size(value: Any) -> int:
    found = _SIZE.fullmatch(str(value).strip().lower())
    if found and found["unit"] in _SIZES:
        # In whole hundredths, since as a float 4.1MB comes to 4,099,999 bytes.
        hundredths = _digits(found["whole"] + (found["fraction"] or "").ljust(2, "0"))
        size, rest = divmod(hundredths * _SIZES[found["unit"]], 100)
        if 1 <= size < 2**31 and (found["unit"] or not rest):
            return size
    raise ValueError(f"{value!r:.60} is not a size below 2GiB; write a number of bytes, 512KiB or 2MiB")


def _word(*choices: str, **spellings: str) -> Callable[[Any], str]:
    """Make a reader of one of `choices`. `spellings` maps other words to the choice that they mean."""

    def read(value: Any) -> str:
        word = str(value).strip().lower()
        without_separators = re.sub(r"(?<=[a-z])[-_ ](?=[a-z])", "", word)
        word = spellings.get(without_separators, word)
        if word not in choices:
            raise ValueError(f"{value!r:.60} is not {' or '.join(choices)}")
        return word

    return read


def _switch(value: Any) -> bool:
    spellings = dict.fromkeys(("1", "y", "yes", "on"), "true") | dict.fromkeys(("0", "n", "no", "off"), "false")
    return _word("true", "false", **spellings)(value) == "true"


def _shutdown_timeout(value: Any) -> float | None:
    if value is not None and seconds(value) < 1:
        raise ValueError(f"{value!r} is too short; it is at least 1s")
    return None if value is None else seconds(value)


def _lease(value: Any) -> float:
    length = seconds(value)
    if length < _MIN_LEASE:
        raise ValueError(f"{value!r} is too short to be renewed in time; it is at least {_MIN_LEASE * 1_000:.0f}ms")
    return length


def _optional_seconds(value: Any) -> float | None:
    return None if _is_unset(value) else seconds(value)


def _default_retention(value: Any) -> float:
    length = retention_seconds(value, 0)
    if not length:
        raise ValueError("it must be longer than zero, since it also keeps the audit log; give a workflow retention=0")
    return length


def _names(value: Any) -> frozenset[str] | None:
    """Read the setting `run`. The result None stands for all workflows, while the value None means none."""
    if isinstance(value, str):
        word = value.strip().lower()
        if word in ("*", "all"):
            return None
        listed = value.strip()[1:-1] if word.startswith("[") and word.endswith("]") else value
        value = [] if word == "none" else [_unquote(name.strip()) for name in listed.split(",")]
    if value is not None and not isinstance(value, Iterable):
        raise ValueError(f"{value!r:.60} is not a list of workflow names, or none")
    return frozenset(str(getattr(item, "name", item)) for item in value or () if item != "")


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"it must be text, not {type(value).__name__}")
    return value.strip()


def _url(value: Any) -> str:
    """Read text, or SQLAlchemy's URL, whose `str()` would hide the password."""
    if not hasattr(value, "render_as_string"):
        return _text(value)
    if (value.host or "").startswith("/"):  # It would write a socket's folder where that reads as the database.
        value = value._replace(host=None).update_query_dict({"host": value.host})
    return _text(value.render_as_string(hide_password=False))


def _scope(value: Any) -> str:
    text = unicodedata.normalize("NFC", _text(value))
    if not re.fullmatch(r"[\w.:@-]{1,100}", text):
        raise ValueError(f"{value!r:.60} is not 1 to 100 letters, digits and . _ - : @")
    return text


def _secret(value: Any) -> str | None:
    text = value.get_secret_value() if isinstance(value, SecretStr) else value
    if text is None:
        return None
    if not isinstance(text, str) or len(text.encode(errors="replace")) < 32:
        raise ValueError("it must be text of 32 bytes or more; make one with `openssl rand -hex 32`")
    if re.search(r"-----BEGIN |^\s*(ssh|ecdsa-sha2)-\S+ AAAA|[\ud800-\udfff]", text):
        raise ValueError("it must be random text, not a key file or raw bytes; make one with `openssl rand -hex 32`")
    if re.fullmatch(r"\$\(.*\)|\$\{.*\}|\$[A-Z_][A-Z\d_]*|`.*`", text):
        raise ValueError("it is a command or a variable that no shell has expanded; give the secret itself")
    return text


def _password(value: Any) -> Any:
    if inspect.iscoroutinefunction(value):
        raise ValueError("it must be a plain function, since it is called on the threads that connect")
    if not (value is None or callable(value) or isinstance(value, str | SecretStr)):
        raise ValueError(f"it must be text or a function, not {type(value).__name__}")
    return value


def _issuer(value: Any) -> str | None:
    if value is not None and not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", str(value).strip()):
        raise ValueError("it must be a URL such as https://login.example.com/realms/main")
    return None if value is None else str(value).strip().removesuffix("/.well-known/openid-configuration")


def _cores() -> int:
    """The number of cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


Count = Annotated[int, BeforeValidator(_count)]
Switch = Annotated[bool, BeforeValidator(_switch)]
Timeout = Annotated[float, BeforeValidator(lambda value: positive_seconds("it", value))]
Wait = Annotated[float, BeforeValidator(seconds)]
_persistence = _word("session", "persistent", sessionscoped="session", acrossreactivations="persistent")


class Settings(BaseModel):
    """The checked settings of a host or a client. Durations are in seconds, and descriptions are the help of flags."""

    model_config = ConfigDict(frozen=True)

    database_url: Annotated[str, BeforeValidator(_url)] = Field(
        "sqlite:///quiesce.db", repr=False, description="sqlite:///path, sqlite:// or postgresql://..."
    )
    database_password: Annotated[SecretStr | Callable[[], str] | None, BeforeValidator(_password)] = Field(
        None, repr=False, description="PostgreSQL's password, or a function that gives it for each new connection."
    )
    scope: Annotated[str, BeforeValidator(_scope)] = Field("default", description="The storage boundary.")
    run: Annotated[frozenset[str] | None, BeforeValidator(_names)] = Field(
        None, description="The workflows that this node claims: names, none or all."
    )
    max_cycles: Count = Field(100, description="Cycles that one node runs at once.")
    max_processes: Count = Field(
        default_factory=_cores, description="Worker processes for steps with process=True; by default the cores."
    )
    max_running_steps: Annotated[int | None, BeforeValidator(_optional_count)] = Field(
        None, description="Step functions of any kind that one node runs at once; by default no limit."
    )
    max_payload: Annotated[int, BeforeValidator(_size)] = Field(2 << 20, description="Bytes in one stored value.")
    checkpoint_batch: Count = Field(100, description="Checkpoints are written after this many calls.")
    checkpoint_interval: Annotated[float, BeforeValidator(seconds)] = Field(
        5, description="Checkpoints are written at least this often. 0 turns that off."
    )

    drain_deadline: Timeout = Field(20, description="How long a drain waits for running cycles.")
    shutdown_timeout: Annotated[float | None, BeforeValidator(_shutdown_timeout)] = Field(
        None, description="The process is gone by then; by default drain_deadline + 5s."
    )
    cancel_grace: Timeout = Field(1, description="How long a cancelled cycle may unwind.")
    foresight: Switch = Field(True, description="A drain begins no step that it expects its deadline to cut off.")
    handover_after: Annotated[float | None, BeforeValidator(_optional_seconds)] = Field(
        None, description="This long into a drain, cycles stop at their next step boundary."
    )
    ingress_pause_timeout: Timeout = Field(5, description="How long a source may take to pause or resume.")
    linger: Wait = Field(0, description="The port stays open at least this long after a stop signal.")
    keep_alive: Timeout = Field(75, description="How long an idle HTTP connection stays open.")
    max_reported_ids: Count = Field(100, description="Instance ids in a drain's outcome.")

    max_paused_stimuli: Count = Field(10_000, description="Submissions and signals that a pause holds healthily.")
    overflow_policy: Annotated[Literal["buffer", "reject"], BeforeValidator(_word("buffer", "reject"))] = Field(
        "buffer", description="Past max_paused_stimuli: buffer or reject."
    )
    pause_persistence: Annotated[Literal["session", "persistent"], BeforeValidator(_persistence)] = Field(
        "session", description="Whether a pause outlives every node: session or persistent."
    )
    start_paused: Switch = Field(False, description="Pause the scope at start.")

    lease: Annotated[float, BeforeValidator(_lease)] = Field(
        15, description="A silent node's instances are reclaimed after this long."
    )
    max_crashes: Count = Field(3, description="Crashes in a row that make an instance poison.")
    recovery_interval: Timeout = Field(60, description="How often recoverables and retention run.")
    retention: Annotated[float, BeforeValidator(_default_retention)] = Field(
        7 * 86_400, description="How long ended instances are kept, or forever."
    )
    startup_wait: Wait = Field(0, description="How long a start waits for the database.")
    auto_migrate: Switch = Field(True, description="Run migrations at start.")

    admin_auth: Switch = Field(True, description="Require a token on admin routes.")
    admin_secret: Annotated[SecretStr | None, BeforeValidator(_secret)] = Field(
        None, description="The HS256 key of admin tokens."
    )
    audience: Annotated[str, BeforeValidator(_text)] = Field(
        "quiesce", min_length=1, description="The aud claim that tokens must carry."
    )
    oidc_issuer: Annotated[str | None, BeforeValidator(_issuer)] = Field(
        None, description="Also accept the tokens of this OIDC issuer."
    )
    oidc_client_id: str | None = Field(None, description="The dashboard's client id at the OIDC issuer.")
    oidc_client_secret: SecretStr | None = Field(None, description="The dashboard's client secret.")
    oidc_grants: Annotated[Grants, BeforeValidator(read_grants)] = Field(
        default_factory=dict, description='Permissions by claim and value: {"groups": {"ops": ["InvokeWorkflows"]}}'
    )
    oidc_scopes: Annotated[tuple[str, ...] | None, BeforeValidator(read_scopes)] = Field(
        None, description="The scopes that the dashboard asks the OIDC issuer for."
    )

    @property
    def shutdown_budget(self) -> float:
        """The seconds from a stop signal until the process must have ended."""
        return self.shutdown_timeout or self.drain_deadline + 5

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Check `values`, ignoring the environment. Raises InvalidSetting, in one line that names the setting."""
        for name in values:
            if name not in cls.model_fields:
                advice = _ADVICE_FOR_NON_SETTINGS.get(name) or suggestion(name.lower(), cls.model_fields)
                raise InvalidSetting(f"{name} is not a setting{advice}")
        try:
            return cls(**values)
        except ValidationError as error:
            problem = error.errors(include_input=False)[0]
            name, cause = str(problem["loc"][0]), problem["msg"].removeprefix("Value error, ")
            raise InvalidSetting(f"bad value for the setting {name} ({PREFIX}{name.upper()}): {cause}") from None

    @classmethod
    def resolve(cls, chosen: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Self:
        """Combine the environment with what flags and code have `chosen`, which wins. Raises InvalidSetting."""
        return cls.of({**(defaults or {}), **_from_environment(), **chosen})


def _from_environment() -> dict[str, str]:
    found = {}
    # Of two spellings, the one in capitals comes last and wins.
    for variable, raw in sorted(os.environ.items(), reverse=True):
        if not variable.upper().startswith(PREFIX):
            continue
        name, value = variable[len(PREFIX) :].lower(), _unquote(raw.strip())
        if name not in Settings.model_fields:
            known = [PREFIX + field.upper() for field in Settings.model_fields]
            logger.warning("%a is not a setting and is ignored%s", variable, suggestion(variable.upper(), known, 0))
        elif value:
            found[name] = value
    return found


def _unquote(value: str) -> str:
    """`docker run --env-file` passes on the quotes that a shell would remove."""
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value
