"""The options of every command that talks to a broker."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from perilune_shared.wire.broker import DEFAULT_URL, VARIABLES, Broker

_OPTIONS = {
    "url": ("--nats", "URL", "The broker, or several servers of one cluster with commas between."),
    "world": ("--world", "NAME", "The world at that broker. Left out: default."),
    "user": ("--user", "NAME", "A NATS user."),
    "password": (
        "--password",
        "TEXT",
        "Its password. Other users of this machine can read options, so prefer the variable.",
    ),
    "token": ("--token", "TEXT", "A NATS token."),
    "creds": ("--creds", "FILE", "A NATS credentials file."),
    "tls_ca": ("--tls-ca", "FILE", "Require TLS, and trust this certificate authority."),
    "tls_cert": ("--tls-cert", "FILE", "A TLS client certificate."),
    "tls_key": ("--tls-key", "FILE", "Its key."),
}


def with_broker(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the connection options, which reach it as its `broker` parameter, and sets up logging.

    If that parameter defaults to None, it is None unless a broker is named. Put this below `app.command`.
    """
    signature = inspect.signature(command)
    optional = signature.parameters["broker"].default is None

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        settings = {name: arguments.pop(f"broker_{name}") for name in _OPTIONS}
        if optional and not settings["url"]:
            return command(**arguments, broker=None)
        from perilune._logs import configure_logs

        configure_logs()
        return command(**arguments, broker=Broker.from_environment(**settings))

    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "broker"]
    for name, (flag, metavar, text) in _OPTIONS.items():
        text += f" Left out: {DEFAULT_URL}." if name == "url" and not optional else ""
        kind = Annotated[str | None, typer.Option(flag, metavar=metavar, help=text, envvar=VARIABLES[name])]
        parameters.append(
            inspect.Parameter(f"broker_{name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        )
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
