SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.quiesce_actions (
    id text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    node text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    started_at bigint NOT NULL
);
CREATE TABLE public.quiesce_alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.quiesce_audit (
    scope text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    event text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    actor text NOT NULL COLLATE pg_catalog."C",
    payload text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.quiesce_instances (
    key text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    workflow text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    status text NOT NULL COLLATE pg_catalog."C",
    held_by text COLLATE pg_catalog."C",
    queue text COLLATE pg_catalog."C",
    priority integer NOT NULL,
    "position" bigint NOT NULL,
    node text COLLATE pg_catalog."C",
    source text COLLATE pg_catalog."C",
    executions bigint NOT NULL,
    interruptions integer NOT NULL,
    crashes integer NOT NULL,
    failures integer NOT NULL,
    epoch bigint NOT NULL,
    revision integer NOT NULL,
    logged bigint NOT NULL,
    nudges bigint NOT NULL,
    has_mail boolean NOT NULL,
    pausing boolean NOT NULL,
    auto_resume boolean NOT NULL,
    compensable boolean NOT NULL,
    ending text COLLATE pg_catalog."C",
    waiting_for text COLLATE pg_catalog."C",
    wake_at bigint,
    deadline bigint,
    parent text COLLATE pg_catalog."C",
    parent_epoch bigint,
    family text COLLATE pg_catalog."C",
    ordinal integer,
    stage integer,
    family_limit integer,
    essential boolean NOT NULL,
    detached boolean NOT NULL,
    concurrency_key text COLLATE pg_catalog."C",
    rate_key text COLLATE pg_catalog."C",
    order_key text COLLATE pg_catalog."C",
    turn bigint,
    schedule text COLLATE pg_catalog."C",
    firing text COLLATE pg_catalog."C",
    trace text COLLATE pg_catalog."C",
    fingerprints text COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    started_at bigint,
    updated_at bigint NOT NULL,
    finished_at bigint,
    progress text COLLATE pg_catalog."C",
    error text COLLATE pg_catalog."C",
    result text COLLATE pg_catalog."C",
    input text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.quiesce_variables (
    instance text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    updated_at bigint NOT NULL,
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE VIEW public.quiesce_checkpoints_view AS
 SELECT i.scope,
    i.id AS instance_id,
    v.name,
    (regexp_replace(replace(v.value, '\\'::text, '\u005c'::text), '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..'::text, '\\ufffd'::text, 'g'::text))::jsonb AS value,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((v.updated_at)::double precision * '00:00:00.000001'::interval)) AS updated_at
   FROM (public.quiesce_variables v
     JOIN public.quiesce_instances i ON ((i.key = v.instance)));
CREATE TABLE public.quiesce_format (
    identity text NOT NULL COLLATE pg_catalog."C",
    format integer NOT NULL,
    oldest_format integer NOT NULL,
    oldest_release text NOT NULL COLLATE pg_catalog."C"
);
CREATE VIEW public.quiesce_instances_view AS
 SELECT quiesce_instances.scope,
    quiesce_instances.id,
    quiesce_instances.workflow,
    NULLIF(quiesce_instances.version, 0) AS version,
    quiesce_instances.status,
    (regexp_replace(replace(quiesce_instances.input, '\\'::text, '\u005c'::text), '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..'::text, '\\ufffd'::text, 'g'::text))::jsonb AS input,
    (regexp_replace(replace(quiesce_instances.result, '\\'::text, '\u005c'::text), '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..'::text, '\\ufffd'::text, 'g'::text))::jsonb AS result,
    ((regexp_replace(replace(quiesce_instances.error, '\\'::text, '\u005c'::text), '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..'::text, '\\ufffd'::text, 'g'::text))::jsonb - 'calls'::text) AS error,
    substr(quiesce_instances.parent, (length(quiesce_instances.scope) + 2)) AS parent_id,
    quiesce_instances.node,
    quiesce_instances.source,
    quiesce_instances.priority,
    quiesce_instances.executions,
    quiesce_instances.interruptions,
    ( SELECT COALESCE(jsonb_agg(jsonb_build_object('name', (wait.value -> 0), 'kind', (wait.value -> 1), 'signals', (wait.value -> 2), 'until', to_char((('1970-01-01 00:00:00+00'::timestamp with time zone + ((((wait.value ->> 3))::bigint)::double precision * '00:00:00.000001'::interval)) AT TIME ZONE 'UTC'::text), 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'::text))), '[]'::jsonb) AS "coalesce"
           FROM jsonb_array_elements((quiesce_instances.waiting_for)::jsonb) wait(value)) AS waiting_for,
        CASE
            WHEN (quiesce_instances.status = ANY (ARRAY['Pending'::text, 'Interrupted'::text])) THEN quiesce_instances.held_by
            ELSE NULL::text
        END AS held_by,
    ((quiesce_instances.ending IS NOT NULL) AND (quiesce_instances.finished_at IS NULL)) AS compensating,
    (regexp_replace(replace(quiesce_instances.progress, '\\'::text, '\u005c'::text), '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..'::text, '\\ufffd'::text, 'g'::text))::jsonb AS progress,
    (((regexp_replace(replace(quiesce_instances.firing, '\\'::text, '\u005c'::text), '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..'::text, '\\ufffd'::text, 'g'::text))::jsonb - 'permanent'::text) - 'keepSteps'::text) AS firing,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((quiesce_instances.created_at)::double precision * '00:00:00.000001'::interval)) AS created_at,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((quiesce_instances.updated_at)::double precision * '00:00:00.000001'::interval)) AS updated_at,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((quiesce_instances.finished_at)::double precision * '00:00:00.000001'::interval)) AS finished_at
   FROM public.quiesce_instances;
CREATE TABLE public.quiesce_locks (
    scope text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    token text NOT NULL COLLATE pg_catalog."C",
    node text NOT NULL COLLATE pg_catalog."C",
    action text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.quiesce_log (
    instance text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    event text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    execution bigint NOT NULL,
    payload text NOT NULL COLLATE pg_catalog."C"
);
CREATE VIEW public.quiesce_log_view AS
 SELECT i.scope,
    i.id AS instance_id,
    l.number,
    l.event,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((l.at)::double precision * '00:00:00.000001'::interval)) AS at,
    l.execution,
    (regexp_replace(replace(l.payload, '\\'::text, '\u005c'::text), '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..'::text, '\\ufffd'::text, 'g'::text))::jsonb AS payload
   FROM (public.quiesce_log l
     JOIN public.quiesce_instances i ON ((i.key = l.instance)));
CREATE TABLE public.quiesce_nodes (
    id text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    hostname text NOT NULL COLLATE pg_catalog."C",
    pid integer NOT NULL,
    started_at bigint NOT NULL,
    lease bigint NOT NULL,
    workflows text NOT NULL COLLATE pg_catalog."C",
    schedules text NOT NULL COLLATE pg_catalog."C",
    seen_at bigint NOT NULL,
    reason text NOT NULL COLLATE pg_catalog."C",
    active integer NOT NULL,
    control_version bigint NOT NULL,
    recoverables text NOT NULL COLLATE pg_catalog."C",
    forced boolean NOT NULL,
    outcome text COLLATE pg_catalog."C",
    force_request text COLLATE pg_catalog."C"
);
CREATE TABLE public.quiesce_rates (
    key text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    wake_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    starts text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.quiesce_receipts (
    writer text NOT NULL COLLATE pg_catalog."C",
    batch bigint NOT NULL,
    at bigint NOT NULL
);
CREATE TABLE public.quiesce_schedules (
    scope text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    workflow text NOT NULL COLLATE pg_catalog."C",
    timing text NOT NULL COLLATE pg_catalog."C",
    delivery text NOT NULL COLLATE pg_catalog."C",
    misfire text NOT NULL COLLATE pg_catalog."C",
    fingerprint text NOT NULL COLLATE pg_catalog."C",
    paused boolean NOT NULL,
    cursor bigint NOT NULL,
    next_at bigint NOT NULL,
    last_at bigint,
    last_instance text COLLATE pg_catalog."C",
    template text NOT NULL COLLATE pg_catalog."C"
);
CREATE VIEW public.quiesce_schedules_view AS
 SELECT s.scope,
    s.name,
    s.workflow,
    s.timing,
    s.delivery,
    s.misfire,
    s.paused,
    (EXISTS ( SELECT 1
           FROM public.quiesce_nodes n
          WHERE ((n.scope = s.scope) AND (n.reason = ANY (ARRAY['None'::text, 'AdministrativePause'::text])) AND (((n.seen_at + n.lease))::numeric > (EXTRACT(epoch FROM now()) * (1000000)::numeric)) AND (((n.schedules)::jsonb -> s.name) IS NOT NULL)))) AS active,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((s.next_at)::double precision * '00:00:00.000001'::interval)) AS next_firing_at,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((s.last_at)::double precision * '00:00:00.000001'::interval)) AS last_firing_at,
    s.last_instance AS last_instance_id
   FROM public.quiesce_schedules s;
CREATE TABLE public.quiesce_scopes (
    scope text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    paused_at bigint,
    pause_reason text COLLATE pg_catalog."C",
    paused_by text COLLATE pg_catalog."C",
    pause_persists boolean NOT NULL,
    pause_holds boolean NOT NULL,
    persist_by_default boolean NOT NULL,
    stimulus_limit integer,
    paused_workflows text NOT NULL COLLATE pg_catalog."C",
    log_levels text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.quiesce_signals (
    instance text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    source text COLLATE pg_catalog."C",
    buffered_at bigint,
    announced_at bigint,
    consumed_at bigint,
    payload text COLLATE pg_catalog."C"
);
CREATE TABLE public.quiesce_steps (
    instance text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    attempts integer NOT NULL,
    execution bigint NOT NULL,
    due_at bigint,
    started_at bigint NOT NULL,
    recorded_at bigint NOT NULL,
    size integer NOT NULL,
    error text COLLATE pg_catalog."C",
    value text COLLATE pg_catalog."C"
);
CREATE VIEW public.quiesce_steps_view AS
 SELECT i.scope,
    i.id AS instance_id,
    s.name,
    s.kind,
    s.status,
    s.attempts,
    s.execution,
        CASE
            WHEN (s.status = 'Succeeded'::text) THEN (regexp_replace(replace(s.value, '\\'::text, '\u005c'::text), '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..'::text, '\\ufffd'::text, 'g'::text))::jsonb
            ELSE NULL::jsonb
        END AS result,
    ((regexp_replace(replace(s.error, '\\'::text, '\u005c'::text), '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..'::text, '\\ufffd'::text, 'g'::text))::jsonb - 'calls'::text) AS error,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((s.due_at)::double precision * '00:00:00.000001'::interval)) AS due_at,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((s.started_at)::double precision * '00:00:00.000001'::interval)) AS started_at,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((s.recorded_at)::double precision * '00:00:00.000001'::interval)) AS recorded_at
   FROM (public.quiesce_steps s
     JOIN public.quiesce_instances i ON ((i.key = s.instance)));
CREATE TABLE public.quiesce_ticks (
    scope text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL
);
CREATE TABLE public.quiesce_workflows (
    scope text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    retention bigint,
    failed_retention bigint
);
INSERT INTO public.quiesce_alembic_version VALUES ('0001');
INSERT INTO public.quiesce_audit VALUES ('default', 1, 'InstanceCancelRequested', 1798208664751425, 'program', '{"id":"cancelled","reason":null,"force":false}');
INSERT INTO public.quiesce_audit VALUES ('default', 2, 'InstancePauseRequested', 1798208664794806, 'operator', '{"id":"paused","reason":null}');
INSERT INTO public.quiesce_audit VALUES ('default', 3, 'ScheduleTriggerRequested', 1798208664840777, 'operator', '{"schedule":"sync","id":"schedule:sync:f6cad37b","reason":null}');
INSERT INTO public.quiesce_audit VALUES ('default', 4, 'WorkflowPauseRequested', 1798208664898592, 'operator', '{"workflow":"ship","reason":null}');
INSERT INTO public.quiesce_audit VALUES ('default', 5, 'DrainCompleted', 1798208664969873, 'quiesce', '{"trigger":"HostStopSignal","overallResult":"DeadlineExceeded","startedAt":"2026-12-25T14:24:24.914855Z","completedAt":"2026-12-25T14:24:24.969041Z","pausePhaseDuration":0.001406,"waitPhaseDuration":0.048858,"sources":[{"name":"http.trigger","state":"Paused","lastError":null,"wasForceStopped":false},{"name":"scheduling.cron","state":"Paused","lastError":null,"wasForceStopped":false},{"name":"internal.bookmark-queue-worker","state":"Paused","lastError":null,"wasForceStopped":false}],"executionCyclesForceCancelledCount":1,"executionCyclesHandedOverCount":0,"forceCancelledInstanceIds":["interrupted"],"persistenceFailures":[]}');
INSERT INTO public.quiesce_audit VALUES ('default', 6, 'RuntimePauseRequested', 1798208665052993, 'program', '{"reason":"a stored pause","hold":false,"persist":true}');
INSERT INTO public.quiesce_format VALUES ('9bb68535cbaf4f6bb65530461894281f', 1, 1, '1.0.0');
INSERT INTO public.quiesce_instances VALUES ('default/finished', 'default', 'finished', 'ship', 1, 'Finished', NULL, NULL, 0, 1798208664638732, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798208664638732, NULL, NULL, NULL, '24105546e4824327e6c3769d', 1798208664638732, 1798208664638732, 1798208664678303, 1798208664678303, NULL, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', '"end"');
INSERT INTO public.quiesce_instances VALUES ('default/faulted', 'default', 'faulted', 'ship', 1, 'Faulted', NULL, NULL, 0, 1798208664689358, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798208664689358, NULL, NULL, NULL, '34e382cfb94027bb2ebfad2b', 1798208664689358, 1798208664689358, 1798208664698839, 1798208664698839, NULL, '{"type":"StepFailed","message":"step ''call'' failed with ConnectionError: closed","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/steps.py\", line 126, in _guarded\n    return await work()\n           ^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 149, in work\n    value = call() if is_async else await asyncio.shield(cycle.start_thread(call))\n                                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/threads.py\", line 36, in job\n    outcome: Any = context.run(function, *args)\n                   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 59, in ship\n    await ctx.step(\"call\", ctx.deps.refuse)\n  File \"./quiesce/runtime/calls.py\", line 55, in tracked\n    return await run()\n           ^^^^^^^^^^^\n  File \"./quiesce/runtime/calls.py\", line 38, in run\n    return await perform(record)\n           ^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 73, in perform\n    raise StepFailed(step.name, failure.type, failure.message) from cause\nquiesce.model.errors.StepFailed: step ''call'' failed with ConnectionError: closed\n","calls":["call"]}', NULL, '"fail"');
INSERT INTO public.quiesce_instances VALUES ('default/sleeping', 'default', 'sleeping', 'ship', 1, 'Suspended', NULL, NULL, 0, 1798208664705138, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, false, NULL, '[["nap","sleep",[],1798295064711095,null]]', 1798295064711095, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798208664705138, NULL, NULL, NULL, '0bb2388cc80f97389224c151', 1798208664705138, 1798208664705138, 1798208664712253, NULL, NULL, NULL, NULL, '"sleep"');
INSERT INTO public.quiesce_instances VALUES ('default/retrying', 'default', 'retrying', 'ship', 1, 'Suspended', NULL, NULL, 0, 1798208664720453, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, false, NULL, '[["call","retry",[],1798212264726310,null]]', 1798212264726310, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798208664720453, NULL, NULL, NULL, 'edf916f660660da65a1f21d7', 1798208664720453, 1798208664720453, 1798208664727773, NULL, NULL, NULL, NULL, '"retry"');
INSERT INTO public.quiesce_instances VALUES ('default/cancelled', 'default', 'cancelled', 'ship', 1, 'Cancelled', NULL, NULL, 0, 1798208664735164, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798208664735164, NULL, NULL, NULL, 'f3010736707aae1a39dfde0a', 1798208664735164, 1798208664735164, 1798208664751425, 1798208664751425, NULL, NULL, NULL, '"wait"');
INSERT INTO public.quiesce_instances VALUES ('default/waiting', 'default', 'waiting', 'ship', 1, 'Suspended', NULL, NULL, 0, 1798208664757251, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 1, true, false, true, false, NULL, '[["first","signal",["first"],null,null]]', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798208664757251, NULL, NULL, NULL, 'f3010736707aae1a39dfde0a', 1798208664757251, 1798208664757251, 1798208664773161, NULL, NULL, NULL, NULL, '"wait"');
INSERT INTO public.quiesce_instances VALUES ('default/paused', 'default', 'paused', 'ship', 1, 'Paused', NULL, NULL, 0, 1798208664776593, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, false, NULL, NULL, 1798295064781983, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798208664776593, NULL, NULL, NULL, '0bb2388cc80f97389224c151', 1798208664776593, 1798208664776593, 1798208664794806, NULL, NULL, NULL, NULL, '"sleep"');
INSERT INTO public.quiesce_instances VALUES ('default/limited-1', 'default', 'limited-1', 'limited', 1, 'Pending', 'ordered_by', NULL, 0, 1798208664830477, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, 'ba697cf6f92773583f9ca1757669ff1d', '258c8dd33ef303db01d441e5a4b3b351', '2591347b3ad634022a290960152cb89f', 1798208664830477, NULL, NULL, NULL, '6b86b273ff34fce19d6b804e', 1798208664830477, NULL, 1798208664830477, NULL, NULL, NULL, NULL, '1');
INSERT INTO public.quiesce_instances VALUES ('default/limited-0', 'default', 'limited-0', 'limited', 1, 'Suspended', NULL, NULL, 0, 1798208664813732, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, false, NULL, '[["nap","sleep",[],1798295064830477,null]]', 1798295064830477, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, 'ba697cf6f92773583f9ca1757669ff1d', '258c8dd33ef303db01d441e5a4b3b351', '2591347b3ad634022a290960152cb89f', 0, NULL, NULL, NULL, '5feceb66ffc86f38d952786c', 1798208664813732, 1798208664813732, 1798208664834984, NULL, NULL, NULL, NULL, '0');
INSERT INTO public.quiesce_instances VALUES ('default/limited-2', 'default', 'limited-2', 'limited', 1, 'Pending', 'ordered_by', NULL, 0, 1798208664834985, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, 'ba697cf6f92773583f9ca1757669ff1d', '258c8dd33ef303db01d441e5a4b3b351', '2591347b3ad634022a290960152cb89f', 1798208664834985, NULL, NULL, NULL, 'd4735e3a265e16eee03f5971', 1798208664834985, NULL, 1798208664834985, NULL, NULL, NULL, NULL, '2');
INSERT INTO public.quiesce_instances VALUES ('default/family', 'default', 'family', 'family', 1, 'Suspended', NULL, NULL, 0, 1798208664851562, NULL, NULL, 2, 0, 0, 0, 0, 0, 6, 1, false, false, true, false, NULL, '[["parcels","children",[],null,"b98448452f6ddba95c9d0dc66cc3b01d"]]', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798208664811214, NULL, NULL, NULL, '74234e98afe7498fb5daf1f3', 1798208664811214, 1798208664811214, 1798208664870561, NULL, NULL, NULL, NULL, 'null');
INSERT INTO public.quiesce_instances VALUES ('default/schedule:sync:f6cad37b', 'default', 'schedule:sync:f6cad37b', 'sync', 1, 'Idle', NULL, NULL, 0, 1798208664840777, NULL, 'scheduling.cron', 1, 0, 0, 0, 1, 0, 4, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, NULL, NULL, '{"id":"01a2ad96-b509-7717-9a84-6cb0ed8ae5ad","schedule":"sync","scheduledAt":"2026-12-25T14:24:24.840777Z","manual":true,"permanent":true,"keepSteps":false}', NULL, NULL, 1798208664840777, NULL, 1798208664848126, NULL, NULL, NULL, 'null', 'null');
INSERT INTO public.quiesce_instances VALUES ('default/684b7234ac6a08a3ae741226df4fe5df', 'default', '684b7234ac6a08a3ae741226df4fe5df', 'ship', 1, 'Unreachable', NULL, NULL, 0, 1798208664813734, NULL, NULL, 0, 0, 0, 0, 0, 0, 2, 0, false, false, true, false, NULL, NULL, NULL, NULL, 'default/family', 0, '26369ecaaebd2407ba8811838d11f470', 1, 1, NULL, true, false, NULL, NULL, NULL, 1798208664813734, NULL, NULL, NULL, NULL, 1798208664813734, NULL, 1798208664851562, 1798208664851562, NULL, NULL, NULL, '"end"');
INSERT INTO public.quiesce_instances VALUES ('default/interrupted', 'default', 'interrupted', 'ship', 1, 'Interrupted', NULL, 'default/ready/1/ship', 0, 1798208664844551, NULL, NULL, 1, 1, 0, 0, 0, 0, 3, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798208664844551, NULL, NULL, NULL, '4f83d3c80ad2f21ad63b667d', 1798208664844551, 1798208664844551, 1798208664966615, NULL, NULL, NULL, NULL, '"gate"');
INSERT INTO public.quiesce_instances VALUES ('default/a1bc0197de04375ba45c47a28b38eee6', 'default', 'a1bc0197de04375ba45c47a28b38eee6', 'ship', 1, 'Faulted', NULL, NULL, 0, 1798208664813733, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, false, NULL, NULL, NULL, NULL, 'default/family', 0, '26369ecaaebd2407ba8811838d11f470', 0, 0, NULL, true, false, NULL, NULL, NULL, 1798208664813733, NULL, NULL, NULL, NULL, 1798208664813733, 1798208664813732, 1798208664851562, 1798208664851562, NULL, '{"type":"StepFailed","message":"step ''call'' failed with ConnectionError: closed","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/steps.py\", line 126, in _guarded\n    return await work()\n           ^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 149, in work\n    value = call() if is_async else await asyncio.shield(cycle.start_thread(call))\n                                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/threads.py\", line 36, in job\n    outcome: Any = context.run(function, *args)\n                   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 59, in ship\n    await ctx.step(\"call\", ctx.deps.refuse)\n  File \"./quiesce/runtime/calls.py\", line 55, in tracked\n    return await run()\n           ^^^^^^^^^^^\n  File \"./quiesce/runtime/calls.py\", line 38, in run\n    return await perform(record)\n           ^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 73, in perform\n    raise StepFailed(step.name, failure.type, failure.message) from cause\nquiesce.model.errors.StepFailed: step ''call'' failed with ConnectionError: closed\n","calls":["call"]}', NULL, '"fail"');
INSERT INTO public.quiesce_instances VALUES ('default/86b170d9029574f8176c7625be20eddc', 'default', '86b170d9029574f8176c7625be20eddc', 'ship', 1, 'Pending', 'parent', NULL, 0, 1798208664866430, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, 'default/family', 0, 'b98448452f6ddba95c9d0dc66cc3b01d', 2, NULL, 1, true, false, NULL, NULL, NULL, 1798208664866430, NULL, NULL, NULL, NULL, 1798208664866430, NULL, 1798208664866430, NULL, NULL, NULL, NULL, '"end"');
INSERT INTO public.quiesce_instances VALUES ('default/ff4d1ad88b29f7d879a17a0e6fc1b935', 'default', 'ff4d1ad88b29f7d879a17a0e6fc1b935', 'ship', 1, 'Finished', NULL, NULL, 0, 1798208664866428, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, false, NULL, NULL, NULL, NULL, 'default/family', 0, 'b98448452f6ddba95c9d0dc66cc3b01d', 0, NULL, 1, true, false, NULL, NULL, NULL, 1798208664866428, NULL, NULL, NULL, NULL, 1798208664866428, 1798208664866428, 1798208664874540, 1798208664874540, NULL, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', '"end"');
INSERT INTO public.quiesce_instances VALUES ('default/aa65ac91e93a865207a1d48381d76320', 'default', 'aa65ac91e93a865207a1d48381d76320', 'ship', 1, 'Suspended', NULL, NULL, 0, 1798208664866429, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, false, NULL, '[["nap","sleep",[],1798295064883571,null]]', 1798295064883571, NULL, 'default/family', 0, 'b98448452f6ddba95c9d0dc66cc3b01d', 1, NULL, 1, true, false, NULL, NULL, NULL, 1798208664866429, NULL, NULL, NULL, NULL, 1798208664866429, 1798208664874540, 1798208664884523, NULL, NULL, NULL, NULL, '"sleep"');
INSERT INTO public.quiesce_instances VALUES ('default/compensating', 'default', 'compensating', 'saga', 1, 'Executing', NULL, NULL, 0, 1798208665020499, '01a2ad96-b5a1-71e5-b01b-c9b41cc3e844', NULL, 2, 0, 0, 0, 0, 0, 4, 0, false, false, true, true, 'Faulted', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798208665020499, NULL, NULL, NULL, '74234e98afe7498fb5daf1f3', 1798208665020499, 1798208665020499, 1798208665045099, NULL, NULL, '{"type":"PermanentError","message":"out of stock","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 67, in saga\n    raise PermanentError(\"out of stock\")\nquiesce.model.errors.PermanentError: out of stock\n","calls":[]}', NULL, 'null');
INSERT INTO public.quiesce_instances VALUES ('default/pending', 'default', 'pending', 'ship', 0, 'Pending', NULL, 'default/ready/0/ship', 0, 1798208665089049, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798208665089049, NULL, NULL, NULL, '24105546e4824327e6c3769d', 1798208665089049, NULL, 1798208665089049, NULL, NULL, NULL, NULL, '"end"');
INSERT INTO public.quiesce_log VALUES ('default/finished', 1, 'WorkflowSubmitted', 1798208664638732, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/finished', 2, 'ExecutionStarted', 1798208664638732, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/finished', 3, 'WorkflowFinished', 1798208664678303, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('default/faulted', 1, 'WorkflowSubmitted', 1798208664689358, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/faulted', 2, 'ExecutionStarted', 1798208664689358, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/faulted', 3, 'StepFailed', 1798208664695897, 1, '{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":false}');
INSERT INTO public.quiesce_log VALUES ('default/faulted', 4, 'WorkflowFaulted', 1798208664698839, 1, '{"errorType":"StepFailed","message":"step ''call'' failed with ConnectionError: closed"}');
INSERT INTO public.quiesce_log VALUES ('default/sleeping', 1, 'WorkflowSubmitted', 1798208664705138, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/sleeping', 2, 'ExecutionStarted', 1798208664705138, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/sleeping', 3, 'WorkflowSuspended', 1798208664712253, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('default/retrying', 1, 'WorkflowSubmitted', 1798208664720453, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/retrying', 2, 'ExecutionStarted', 1798208664720453, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/retrying', 3, 'StepFailed', 1798208664726310, 1, '{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":true}');
INSERT INTO public.quiesce_log VALUES ('default/retrying', 4, 'WorkflowSuspended', 1798208664727773, 1, '{"waitingFor":["call"]}');
INSERT INTO public.quiesce_log VALUES ('default/cancelled', 1, 'WorkflowSubmitted', 1798208664735164, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/cancelled', 2, 'ExecutionStarted', 1798208664735164, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/cancelled', 3, 'WorkflowSuspended', 1798208664741795, 1, '{"waitingFor":["first"]}');
INSERT INTO public.quiesce_log VALUES ('default/cancelled', 4, 'WorkflowCancelled', 1798208664751425, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('default/waiting', 1, 'WorkflowSubmitted', 1798208664757251, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/waiting', 2, 'ExecutionStarted', 1798208664757251, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/waiting', 3, 'WorkflowSuspended', 1798208664763124, 1, '{"waitingFor":["first"]}');
INSERT INTO public.quiesce_log VALUES ('default/waiting', 4, 'SignalReceived', 1798208664773161, 1, '{"name":"second","source":null,"buffered":false}');
INSERT INTO public.quiesce_log VALUES ('default/paused', 1, 'WorkflowSubmitted', 1798208664776593, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/paused', 2, 'ExecutionStarted', 1798208664776593, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/paused', 3, 'WorkflowSuspended', 1798208664783344, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('default/paused', 4, 'WorkflowPaused', 1798208664794806, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('default/family', 1, 'WorkflowSubmitted', 1798208664811214, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/family', 2, 'ExecutionStarted', 1798208664811214, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/limited-0', 1, 'WorkflowSubmitted', 1798208664813732, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/a1bc0197de04375ba45c47a28b38eee6', 1, 'WorkflowSubmitted', 1798208664813732, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/684b7234ac6a08a3ae741226df4fe5df', 1, 'WorkflowSubmitted', 1798208664813732, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/limited-0', 2, 'ExecutionStarted', 1798208664813732, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/a1bc0197de04375ba45c47a28b38eee6', 2, 'ExecutionStarted', 1798208664813732, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/limited-1', 1, 'WorkflowSubmitted', 1798208664830477, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/limited-2', 1, 'WorkflowSubmitted', 1798208664834984, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/family', 3, 'WorkflowSuspended', 1798208664834984, 1, '{"waitingFor":["stages"]}');
INSERT INTO public.quiesce_log VALUES ('default/limited-0', 3, 'WorkflowSuspended', 1798208664834984, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('default/schedule:sync:f6cad37b', 1, 'WorkflowSubmitted', 1798208664840777, 0, '{"source":"scheduling.cron"}');
INSERT INTO public.quiesce_log VALUES ('default/schedule:sync:f6cad37b', 2, 'ScheduleFired', 1798208664840777, 0, '{"id":"01a2ad96-b509-7717-9a84-6cb0ed8ae5ad","schedule":"sync","scheduledAt":"2026-12-25T14:24:24.840777Z","manual":true}');
INSERT INTO public.quiesce_log VALUES ('default/schedule:sync:f6cad37b', 3, 'ExecutionStarted', 1798208664840777, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/interrupted', 1, 'WorkflowSubmitted', 1798208664844551, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/interrupted', 2, 'ExecutionStarted', 1798208664844551, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/a1bc0197de04375ba45c47a28b38eee6', 3, 'StepFailed', 1798208664848126, 1, '{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":false}');
INSERT INTO public.quiesce_log VALUES ('default/schedule:sync:f6cad37b', 4, 'FiringFinished', 1798208664848126, 1, '{"firingId":"01a2ad96-b509-7717-9a84-6cb0ed8ae5ad","status":"Finished"}');
INSERT INTO public.quiesce_log VALUES ('default/a1bc0197de04375ba45c47a28b38eee6', 4, 'WorkflowFaulted', 1798208664851562, 1, '{"errorType":"StepFailed","message":"step ''call'' failed with ConnectionError: closed"}');
INSERT INTO public.quiesce_log VALUES ('default/684b7234ac6a08a3ae741226df4fe5df', 2, 'WorkflowUnreachable', 1798208664851562, 0, '{}');
INSERT INTO public.quiesce_log VALUES ('default/family', 4, 'WorkflowWoken', 1798208664851562, 1, '{"cause":"children"}');
INSERT INTO public.quiesce_log VALUES ('default/family', 5, 'ExecutionStarted', 1798208664851562, 2, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/ff4d1ad88b29f7d879a17a0e6fc1b935', 1, 'WorkflowSubmitted', 1798208664866428, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/aa65ac91e93a865207a1d48381d76320', 1, 'WorkflowSubmitted', 1798208664866428, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/86b170d9029574f8176c7625be20eddc', 1, 'WorkflowSubmitted', 1798208664866428, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/ff4d1ad88b29f7d879a17a0e6fc1b935', 2, 'ExecutionStarted', 1798208664866428, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/family', 6, 'WorkflowSuspended', 1798208664870561, 2, '{"waitingFor":["parcels"]}');
INSERT INTO public.quiesce_log VALUES ('default/ff4d1ad88b29f7d879a17a0e6fc1b935', 3, 'WorkflowFinished', 1798208664874540, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('default/aa65ac91e93a865207a1d48381d76320', 2, 'ExecutionStarted', 1798208664874540, 1, '{"node":"01a2ad96-b3fe-71f3-83f6-3c233f268092"}');
INSERT INTO public.quiesce_log VALUES ('default/aa65ac91e93a865207a1d48381d76320', 3, 'WorkflowSuspended', 1798208664884523, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('default/interrupted', 3, 'WorkflowInterrupted', 1798208664966615, 1, '{"interruptedAt":"2026-12-25T14:24:24.966615Z","reason":"DeadlineBreach","generationId":"01a2ad96-b3fe-71f3-83f6-3c233f268092","lastActivityId":"gate","lastActivityNodeId":"ship/gate","ingressSourceName":null,"burstDuration":0.120332}');
INSERT INTO public.quiesce_log VALUES ('default/compensating', 1, 'WorkflowSubmitted', 1798208665020499, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/compensating', 2, 'ExecutionStarted', 1798208665020499, 1, '{"node":"01a2ad96-b5a1-71e5-b01b-c9b41cc3e844"}');
INSERT INTO public.quiesce_log VALUES ('default/compensating', 3, 'CompensationStarted', 1798208665045099, 1, '{"then":"Faulted"}');
INSERT INTO public.quiesce_log VALUES ('default/compensating', 4, 'ExecutionStarted', 1798208665045099, 2, '{"node":"01a2ad96-b5a1-71e5-b01b-c9b41cc3e844"}');
INSERT INTO public.quiesce_log VALUES ('default/pending', 1, 'WorkflowSubmitted', 1798208665089049, 0, '{"source":null}');
INSERT INTO public.quiesce_nodes VALUES ('01a2ad96-b5a1-71e5-b01b-c9b41cc3e844', 'default', 'node', 32378, 1798208665002393, 2000000, '[["ship",1],["saga",1],["family",1],["limited",1],["sync",1]]', '{"sync":"36c9eb6093c1d9ca85ea24a7ef881724"}', 1798208665061816, 'AdministrativePause', 1, 2, '[{"name":"internal.orphaned-executions","lastRunAt":"2026-12-25T14:24:25.022193Z","lastError":null},{"name":"internal.stray-executions","lastRunAt":"2026-12-25T14:24:25.023698Z","lastError":null},{"name":"internal.abandoned-locks","lastRunAt":null,"lastError":null},{"name":"internal.retention","lastRunAt":null,"lastError":null}]', false, NULL, NULL);
INSERT INTO public.quiesce_rates VALUES ('258c8dd33ef303db01d441e5a4b3b351', 'default', 1798212264813732, 1798212264813732, '{"entries":[[1798208664813732,1]],"partner":null}');
INSERT INTO public.quiesce_receipts VALUES ('01a2ad96-b3fe-71f3-83f6-3c22cf50c036', 54, 1798208664974468);
INSERT INTO public.quiesce_receipts VALUES ('01a2ad96-b5a1-71e5-b01b-c9b3cb28fbd8', 8, 1798208665088517);
INSERT INTO public.quiesce_schedules VALUES ('default', 'sync', 'sync', '@daily UTC', 'permanent', 'latest', '36c9eb6093c1d9ca85ea24a7ef881724', false, 1798208664598299, 1798243200000000, 1798208664840777, 'schedule:sync:f6cad37b', '{"version":1,"input":"null","keepSteps":false,"maxOutstanding":null}');
INSERT INTO public.quiesce_scopes VALUES ('default', 2, 1798208665052993, 'a stored pause', 'program', true, false, false, NULL, '["ship"]', '{}');
INSERT INTO public.quiesce_signals VALUES ('default/waiting', 'key:once', 'default', 'second', 1798208664773161, NULL, NULL, 1798208664773161, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/finished', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798208664651195, 1798208664658453, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/finished', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798208664661159, 1798208664673793, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/faulted', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798208664690873, 1798208664691328, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/faulted', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798208664692745, 1798208664694140, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/faulted', 'call', 'step', 'Failed', 1, 1, NULL, 1798208664694858, 1798208664695897, 0, '{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}', NULL);
INSERT INTO public.quiesce_steps VALUES ('default/sleeping', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798208664706501, 1798208664707591, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/sleeping', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798208664708536, 1798208664709912, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/sleeping', 'nap', 'sleep', 'Waiting', 0, 1, 1798295064711095, 1798208664710554, 1798208664711095, 0, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/retrying', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798208664722355, 1798208664722801, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/retrying', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798208664723597, 1798208664724733, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/retrying', 'call', 'step', 'Retrying', 1, 1, 1798212264726310, 1798208664725438, 1798208664726310, 0, '{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}', NULL);
INSERT INTO public.quiesce_steps VALUES ('default/cancelled', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798208664736921, 1798208664737369, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/cancelled', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798208664738189, 1798208664739633, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/cancelled', 'first', 'wait', 'Waiting', 0, 1, NULL, 1798208664740313, 1798208664740791, 9, NULL, '["first"]');
INSERT INTO public.quiesce_steps VALUES ('default/waiting', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798208664758527, 1798208664759117, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/waiting', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798208664759885, 1798208664761132, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/waiting', 'first', 'wait', 'Waiting', 0, 1, NULL, 1798208664761704, 1798208664762139, 9, NULL, '["first"]');
INSERT INTO public.quiesce_steps VALUES ('default/paused', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798208664777785, 1798208664778522, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/paused', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798208664779491, 1798208664780867, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/paused', 'nap', 'sleep', 'Waiting', 0, 1, 1798295064781983, 1798208664781510, 1798208664781983, 0, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/limited-0', 'nap', 'sleep', 'Waiting', 0, 1, 1798295064830477, 1798208664828654, 1798208664830478, 0, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/a1bc0197de04375ba45c47a28b38eee6', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798208664828740, 1798208664834984, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/a1bc0197de04375ba45c47a28b38eee6', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798208664838551, 1798208664844552, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/a1bc0197de04375ba45c47a28b38eee6', 'call', 'step', 'Failed', 1, 1, NULL, 1798208664845814, 1798208664848126, 0, '{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}', NULL);
INSERT INTO public.quiesce_steps VALUES ('default/interrupted', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798208664845896, 1798208664848127, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/interrupted', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798208664850675, 1798208664861135, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/family', 'stages', 'children', 'Failed', 0, 2, NULL, 1798208664812991, 1798208664861136, 303, '{"type":"ChildFailed","message":"a1bc0197de04375ba45c47a28b38eee6 is Faulted","traceback":null,"calls":[]}', '{"family":"26369ecaaebd2407ba8811838d11f470","count":2,"failures":{"0":["a1bc0197de04375ba45c47a28b38eee6","Faulted","StepFailed","step ''call'' failed with ConnectionError: closed"],"1":["684b7234ac6a08a3ae741226df4fe5df","Unreachable","Unreachable","the instance is Unreachable"]},"results":[null,null]}');
INSERT INTO public.quiesce_steps VALUES ('default/family', 'parcels', 'children', 'Waiting', 0, 2, NULL, 1798208664864579, 1798208664866431, 45, NULL, '{"family":"b98448452f6ddba95c9d0dc66cc3b01d"}');
INSERT INTO public.quiesce_steps VALUES ('default/ff4d1ad88b29f7d879a17a0e6fc1b935', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798208664868528, 1798208664869592, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/ff4d1ad88b29f7d879a17a0e6fc1b935', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798208664870460, 1798208664872583, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/aa65ac91e93a865207a1d48381d76320', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798208664880083, 1798208664880622, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/aa65ac91e93a865207a1d48381d76320', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798208664881312, 1798208664882501, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/aa65ac91e93a865207a1d48381d76320', 'nap', 'sleep', 'Waiting', 0, 1, 1798295064883571, 1798208664883157, 1798208664883571, 0, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/compensating', 'charge', 'step', 'Succeeded', 1, 1, NULL, 1798208665030925, 1798208665033882, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/compensating', 'refund', 'compensation', 'Armed', 0, 1, NULL, 1798208665043435, 1798208665043435, 1, NULL, '1');
INSERT INTO public.quiesce_ticks VALUES ('default', 'internal.abandoned-locks', 1798208640000000);
INSERT INTO public.quiesce_ticks VALUES ('default', 'internal.retention', 1798208640000000);
INSERT INTO public.quiesce_variables VALUES ('default/finished', 'key', 1798208664664754, '"1a5a8fddd745c42ae8a1f6f68d27f3d4"');
INSERT INTO public.quiesce_variables VALUES ('default/faulted', 'key', 1798208664693435, '"b70e39a6799bdc405d4afea41cb023c2"');
INSERT INTO public.quiesce_variables VALUES ('default/sleeping', 'key', 1798208664709193, '"010299e76403b56ad2b19a9f1d1c9144"');
INSERT INTO public.quiesce_variables VALUES ('default/retrying', 'key', 1798208664724159, '"343843e97b2465417eeb0913bdf1d710"');
INSERT INTO public.quiesce_variables VALUES ('default/cancelled', 'key', 1798208664738886, '"e149172df531202cb14278bbf3553edb"');
INSERT INTO public.quiesce_variables VALUES ('default/waiting', 'key', 1798208664760463, '"4e88f17447481d7408e2f71b066954fd"');
INSERT INTO public.quiesce_variables VALUES ('default/paused', 'key', 1798208664780163, '"4ea8868e370e9c18ba32215f42af6f75"');
INSERT INTO public.quiesce_variables VALUES ('default/a1bc0197de04375ba45c47a28b38eee6', 'key', 1798208664840778, '"a5a9fe45c5dc7dd8aaa66a8e4265e769"');
INSERT INTO public.quiesce_variables VALUES ('default/schedule:sync:f6cad37b', 'watermark', 1798208664845613, '1');
INSERT INTO public.quiesce_variables VALUES ('default/interrupted', 'key', 1798208664857623, '"869e6b0c0178c5d6257b27bfc9aa769d"');
INSERT INTO public.quiesce_variables VALUES ('default/ff4d1ad88b29f7d879a17a0e6fc1b935', 'key', 1798208664871934, '"84d559d3f06e7bf8443b6aac2e2116c9"');
INSERT INTO public.quiesce_variables VALUES ('default/aa65ac91e93a865207a1d48381d76320', 'key', 1798208664881880, '"530ca0de02e7507d64f9207226e0ab9e"');
INSERT INTO public.quiesce_workflows VALUES ('default', 'family', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('default', 'limited', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('default', 'saga', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('default', 'ship', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('default', 'sync', NULL, NULL);
ALTER TABLE ONLY public.quiesce_actions
    ADD CONSTRAINT quiesce_actions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.quiesce_alembic_version
    ADD CONSTRAINT quiesce_alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.quiesce_audit
    ADD CONSTRAINT quiesce_audit_pkey PRIMARY KEY (scope, number);
ALTER TABLE ONLY public.quiesce_format
    ADD CONSTRAINT quiesce_format_pkey PRIMARY KEY (identity);
ALTER TABLE ONLY public.quiesce_instances
    ADD CONSTRAINT quiesce_instances_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.quiesce_locks
    ADD CONSTRAINT quiesce_locks_pkey PRIMARY KEY (scope, name);
ALTER TABLE ONLY public.quiesce_log
    ADD CONSTRAINT quiesce_log_pkey PRIMARY KEY (instance, number);
ALTER TABLE ONLY public.quiesce_nodes
    ADD CONSTRAINT quiesce_nodes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.quiesce_rates
    ADD CONSTRAINT quiesce_rates_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.quiesce_receipts
    ADD CONSTRAINT quiesce_receipts_pkey PRIMARY KEY (writer);
ALTER TABLE ONLY public.quiesce_schedules
    ADD CONSTRAINT quiesce_schedules_pkey PRIMARY KEY (scope, name);
ALTER TABLE ONLY public.quiesce_scopes
    ADD CONSTRAINT quiesce_scopes_pkey PRIMARY KEY (scope);
ALTER TABLE ONLY public.quiesce_signals
    ADD CONSTRAINT quiesce_signals_pkey PRIMARY KEY (instance, key);
ALTER TABLE ONLY public.quiesce_steps
    ADD CONSTRAINT quiesce_steps_pkey PRIMARY KEY (instance, name);
ALTER TABLE ONLY public.quiesce_ticks
    ADD CONSTRAINT quiesce_ticks_pkey PRIMARY KEY (scope, name);
ALTER TABLE ONLY public.quiesce_variables
    ADD CONSTRAINT quiesce_variables_pkey PRIMARY KEY (instance, name);
ALTER TABLE ONLY public.quiesce_workflows
    ADD CONSTRAINT quiesce_workflows_pkey PRIMARY KEY (scope, name);
CREATE INDEX quiesce_instances_by_age ON public.quiesce_instances USING btree (scope, created_at);
CREATE INDEX quiesce_instances_by_end ON public.quiesce_instances USING btree (scope, finished_at) WHERE (finished_at IS NOT NULL);
CREATE INDEX quiesce_instances_by_family ON public.quiesce_instances USING btree (family, ordinal) WHERE (family IS NOT NULL);
CREATE INDEX quiesce_instances_by_parent ON public.quiesce_instances USING btree (parent, created_at) WHERE (parent IS NOT NULL);
CREATE INDEX quiesce_instances_by_status ON public.quiesce_instances USING btree (scope, status, workflow, created_at);
CREATE INDEX quiesce_instances_interrupted ON public.quiesce_instances USING btree (scope, created_at) WHERE (interruptions > 0);
CREATE INDEX quiesce_instances_limited ON public.quiesce_instances USING btree (concurrency_key) WHERE ((concurrency_key IS NOT NULL) AND (node IS NOT NULL));
CREATE INDEX quiesce_instances_live_family ON public.quiesce_instances USING btree (family, ordinal) WHERE ((family IS NOT NULL) AND (finished_at IS NULL));
CREATE INDEX quiesce_instances_ordered ON public.quiesce_instances USING btree (order_key, turn) WHERE ((order_key IS NOT NULL) AND (finished_at IS NULL));
CREATE INDEX quiesce_instances_outstanding ON public.quiesce_instances USING btree (schedule) WHERE ((schedule IS NOT NULL) AND (finished_at IS NULL));
CREATE INDEX quiesce_instances_owned ON public.quiesce_instances USING btree (node) WHERE (node IS NOT NULL);
CREATE INDEX quiesce_instances_queued ON public.quiesce_instances USING btree (queue, priority DESC, "position") WHERE (queue IS NOT NULL);
CREATE INDEX quiesce_instances_timed ON public.quiesce_instances USING btree (scope, wake_at) WHERE (wake_at IS NOT NULL);
CREATE INDEX quiesce_rates_timed ON public.quiesce_rates USING btree (scope, wake_at);
CREATE INDEX quiesce_signals_buffered ON public.quiesce_signals USING btree (scope, "position") WHERE (buffered_at IS NOT NULL);
CREATE INDEX quiesce_signals_consumed ON public.quiesce_signals USING btree (scope, consumed_at) WHERE (consumed_at IS NOT NULL);
CREATE INDEX quiesce_signals_inbox ON public.quiesce_signals USING btree (instance, name, "position") WHERE (consumed_at IS NULL);
CREATE INDEX quiesce_signals_unannounced ON public.quiesce_signals USING btree (scope, "position") WHERE (announced_at IS NULL);
