"""A FastAPI app with a host inside it. Run it with `uvicorn shop:app`."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass

from fastapi import FastAPI, HTTPException
from sqlalchemy import make_url
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine
from sqlmodel import Field, Session, SQLModel
from sqlmodel.ext.asyncio.session import AsyncSession

from quiesce import Context, Host, workflow

DATABASE_URL = os.environ.get("QUIESCE_DATABASE_URL", "sqlite:///shop.db")


class NewOrder(SQLModel):
    reference: str = Field(primary_key=True, schema_extra={"pattern": r"^[\w-]{1,40}$"})
    cents: int = Field(gt=0, lt=2**31)


class Order(NewOrder, table=True):
    receipt: str | None = None


class Payments:
    """Stands in for the client of a payment provider."""

    async def charge(self, cents: int, idempotency_key: str) -> str:
        await asyncio.sleep(3)
        return f"receipt-{idempotency_key[:8]}"


@dataclass
class Deps:
    payments: Payments


def record_receipt(session: Session, reference: str, receipt: str) -> None:
    session.get_one(Order, reference).receipt = receipt


@workflow
async def fulfil(ctx: Context[Deps], order: NewOrder) -> str:
    receipt = await ctx.step("charge", ctx.deps.payments.charge, order.cents, ctx.idempotency_key("charge"))
    await ctx.transaction("record", record_receipt, order.reference, receipt)
    return receipt


def connect() -> AsyncEngine:
    url = make_url(DATABASE_URL)
    driver = "sqlite+aiosqlite" if url.get_backend_name() == "sqlite" else "postgresql+psycopg"
    return create_async_engine(url.set(drivername=driver))


async def create_tables(engine: AsyncEngine) -> None:
    """Stands in for your migrations."""

    async def create() -> None:
        async with engine.begin() as connection:
            await connection.run_sync(SQLModel.metadata.create_all)

    try:
        await create()
    except DBAPIError:
        await create()  # Another worker was creating them at the same moment.


def create_app(payments: Payments) -> FastAPI:
    host, engine = Host([fulfil], database_url=DATABASE_URL), connect()

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await create_tables(engine)
        # Innermost, so that whatever the steps use outlives the drain.
        async with host.lifespan(app, deps=Deps(payments)):
            yield
        await engine.dispose()

    app = FastAPI(lifespan=lifespan)
    app.mount("/workflows", host)

    @app.post("/orders", status_code=202)
    async def place_order(order: NewOrder) -> dict[str, str]:
        """The order and its workflow are one commit: neither exists without the other."""
        async with AsyncSession(engine) as session:
            handle = await host.submit(fulfil, order, session=session)
            session.add(Order.model_validate(order))
            try:
                await session.commit()
            except IntegrityError:
                raise HTTPException(409, f"the order {order.reference} exists") from None
        return {"instance": handle.id}

    @app.get("/orders/{reference}")
    async def show_order(reference: str) -> Order:
        async with AsyncSession(engine) as session:
            order = await session.get(Order, reference)
            if order is None:
                raise HTTPException(404, "no such order")
            return order

    return app


app = create_app(Payments())
