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
INSERT INTO public.quiesce_audit VALUES ('default', 1, 'InstanceCancelRequested', 1798211820986004, 'program', '{"id":"cancelled","reason":null,"force":false}');
INSERT INTO public.quiesce_audit VALUES ('default', 2, 'InstancePauseRequested', 1798211821071033, 'operator', '{"id":"paused","reason":null}');
INSERT INTO public.quiesce_audit VALUES ('default', 3, 'ScheduleTriggerRequested', 1798211821138531, 'operator', '{"schedule":"sync","id":"schedule:sync:f6cad37b","reason":null}');
INSERT INTO public.quiesce_audit VALUES ('default', 4, 'WorkflowPauseRequested', 1798211821229999, 'operator', '{"workflow":"ship","reason":null}');
INSERT INTO public.quiesce_audit VALUES ('default', 5, 'DrainCompleted', 1798211821304051, 'quiesce', '{"trigger":"HostStopSignal","overallResult":"DeadlineExceeded","startedAt":"2026-12-25T15:17:01.247835Z","completedAt":"2026-12-25T15:17:01.303040Z","pausePhaseDuration":0.002609,"waitPhaseDuration":0.048318,"sources":[{"name":"http.trigger","state":"Paused","lastError":null,"wasForceStopped":false},{"name":"scheduling.cron","state":"Paused","lastError":null,"wasForceStopped":false},{"name":"internal.bookmark-queue-worker","state":"Paused","lastError":null,"wasForceStopped":false}],"executionCyclesForceCancelledCount":1,"executionCyclesHandedOverCount":0,"forceCancelledInstanceIds":["interrupted"],"persistenceFailures":[]}');
INSERT INTO public.quiesce_audit VALUES ('default', 6, 'RuntimePauseRequested', 1798211821415213, 'program', '{"reason":"a stored pause","hold":false,"persist":true}');
INSERT INTO public.quiesce_format VALUES ('6559db49048e4532aa7a103bff10d384', 1, 1, '1.0.0');
INSERT INTO public.quiesce_instances VALUES ('default/finished', 'default', 'finished', 'ship', 1, 'Finished', NULL, NULL, 0, 1798211820815220, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798211820815220, NULL, NULL, NULL, '24105546e4824327e6c3769d', 1798211820815220, 1798211820815220, 1798211820849237, 1798211820849237, NULL, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', '"end"');
INSERT INTO public.quiesce_instances VALUES ('default/faulted', 'default', 'faulted', 'ship', 1, 'Faulted', NULL, NULL, 0, 1798211820859558, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798211820859558, NULL, NULL, NULL, '34e382cfb94027bb2ebfad2b', 1798211820859558, 1798211820859558, 1798211820873886, 1798211820873886, NULL, '{"type":"StepFailed","message":"step ''call'' failed with ConnectionError: closed","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/steps.py\", line 130, in _guarded\n    return await work()\n           ^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 153, in work\n    value = call() if is_async else await cycle.in_thread(call)\n                                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/cycle.py\", line 215, in in_thread\n    return running.result()\n           ^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/threads.py\", line 36, in job\n    outcome: Any = context.run(function, *args)\n                   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 59, in ship\n    await ctx.step(\"call\", ctx.deps.refuse)\n  File \"./quiesce/runtime/calls.py\", line 54, in tracked\n    return await run()\n           ^^^^^^^^^^^\n  File \"./quiesce/runtime/calls.py\", line 37, in run\n    return await perform(record)\n           ^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 77, in perform\n    raise StepFailed(step.name, failure.type, failure.message) from cause\nquiesce.model.errors.StepFailed: step ''call'' failed with ConnectionError: closed\n","calls":["call"]}', NULL, '"fail"');
INSERT INTO public.quiesce_instances VALUES ('default/sleeping', 'default', 'sleeping', 'ship', 1, 'Suspended', NULL, NULL, 0, 1798211820891515, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, false, NULL, '[["nap","sleep",[],1798298220904787,null]]', 1798298220904787, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798211820891515, NULL, NULL, NULL, '0bb2388cc80f97389224c151', 1798211820891515, 1798211820891515, 1798211820906239, NULL, NULL, NULL, NULL, '"sleep"');
INSERT INTO public.quiesce_instances VALUES ('default/retrying', 'default', 'retrying', 'ship', 1, 'Suspended', NULL, NULL, 0, 1798211820911663, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, false, NULL, '[["call","retry",[],1798215420921807,null]]', 1798215420921807, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798211820911663, NULL, NULL, NULL, 'edf916f660660da65a1f21d7', 1798211820911663, 1798211820911663, 1798211820926365, NULL, NULL, NULL, NULL, '"retry"');
INSERT INTO public.quiesce_instances VALUES ('default/cancelled', 'default', 'cancelled', 'ship', 1, 'Cancelled', NULL, NULL, 0, 1798211820943197, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798211820943197, NULL, NULL, NULL, 'f3010736707aae1a39dfde0a', 1798211820943197, 1798211820943197, 1798211820986004, 1798211820986004, NULL, NULL, NULL, '"wait"');
INSERT INTO public.quiesce_instances VALUES ('default/waiting', 'default', 'waiting', 'ship', 1, 'Suspended', NULL, NULL, 0, 1798211820996456, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 1, true, false, true, false, NULL, '[["first","signal",["first"],null,null]]', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798211820996456, NULL, NULL, NULL, 'f3010736707aae1a39dfde0a', 1798211820996456, 1798211820996456, 1798211821029334, NULL, NULL, NULL, NULL, '"wait"');
INSERT INTO public.quiesce_instances VALUES ('default/paused', 'default', 'paused', 'ship', 1, 'Paused', NULL, NULL, 0, 1798211821035467, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, false, NULL, NULL, 1798298221056234, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798211821035467, NULL, NULL, NULL, '0bb2388cc80f97389224c151', 1798211821035467, 1798211821035467, 1798211821071033, NULL, NULL, NULL, NULL, '"sleep"');
INSERT INTO public.quiesce_instances VALUES ('default/limited-1', 'default', 'limited-1', 'limited', 1, 'Pending', 'ordered_by', NULL, 0, 1798211821116522, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, 'ba697cf6f92773583f9ca1757669ff1d', '258c8dd33ef303db01d441e5a4b3b351', '2591347b3ad634022a290960152cb89f', 1798211821116522, NULL, NULL, NULL, '6b86b273ff34fce19d6b804e', 1798211821116522, NULL, 1798211821116522, NULL, NULL, NULL, NULL, '1');
INSERT INTO public.quiesce_instances VALUES ('default/limited-0', 'default', 'limited-0', 'limited', 1, 'Suspended', NULL, NULL, 0, 1798211821095510, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, false, NULL, '[["nap","sleep",[],1798298221116522,null]]', 1798298221116522, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, 'ba697cf6f92773583f9ca1757669ff1d', '258c8dd33ef303db01d441e5a4b3b351', '2591347b3ad634022a290960152cb89f', 0, NULL, NULL, NULL, '5feceb66ffc86f38d952786c', 1798211821095510, 1798211821095510, 1798211821126463, NULL, NULL, NULL, NULL, '0');
INSERT INTO public.quiesce_instances VALUES ('default/limited-2', 'default', 'limited-2', 'limited', 1, 'Pending', 'ordered_by', NULL, 0, 1798211821126463, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, 'ba697cf6f92773583f9ca1757669ff1d', '258c8dd33ef303db01d441e5a4b3b351', '2591347b3ad634022a290960152cb89f', 1798211821126463, NULL, NULL, NULL, 'd4735e3a265e16eee03f5971', 1798211821126463, NULL, 1798211821126463, NULL, NULL, NULL, NULL, '2');
INSERT INTO public.quiesce_instances VALUES ('default/schedule:sync:f6cad37b', 'default', 'schedule:sync:f6cad37b', 'sync', 1, 'Idle', NULL, NULL, 0, 1798211821138531, NULL, 'scheduling.cron', 1, 0, 0, 0, 1, 0, 4, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, NULL, NULL, '{"id":"01a2adc6-de54-7747-b4b4-51d04b97ca0b","schedule":"sync","scheduledAt":"2026-12-25T15:17:01.138531Z","manual":true,"permanent":true,"keepSteps":false}', NULL, NULL, 1798211821138531, NULL, 1798211821147742, NULL, NULL, NULL, 'null', 'null');
INSERT INTO public.quiesce_instances VALUES ('default/family', 'default', 'family', 'family', 1, 'Suspended', NULL, NULL, 0, 1798211821152828, NULL, NULL, 2, 0, 0, 0, 0, 0, 6, 1, false, false, true, false, NULL, '[["parcels","children",[],null,"3a2f27d631e270ef89a57ee178f37a82"]]', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798211821092140, NULL, NULL, NULL, '74234e98afe7498fb5daf1f3', 1798211821092140, 1798211821092140, 1798211821187399, NULL, NULL, NULL, NULL, 'null');
INSERT INTO public.quiesce_instances VALUES ('default/ebfa9533e7a527f0c349be23727e2060', 'default', 'ebfa9533e7a527f0c349be23727e2060', 'ship', 1, 'Unreachable', NULL, NULL, 0, 1798211821095512, NULL, NULL, 0, 0, 0, 0, 0, 0, 2, 0, false, false, true, false, NULL, NULL, NULL, NULL, 'default/family', 0, '0b0f0af6d735b9ab35669c06d1f8e557', 1, 1, NULL, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798211821095512, NULL, 1798211821152828, 1798211821152828, NULL, NULL, NULL, '"end"');
INSERT INTO public.quiesce_instances VALUES ('default/interrupted', 'default', 'interrupted', 'ship', 1, 'Interrupted', NULL, 'default/ready/1/ship', 0, 1798211821144870, NULL, NULL, 1, 1, 0, 0, 0, 0, 3, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798211821144870, NULL, NULL, NULL, '4f83d3c80ad2f21ad63b667d', 1798211821144870, 1798211821144870, 1798211821300428, NULL, NULL, NULL, NULL, '"gate"');
INSERT INTO public.quiesce_instances VALUES ('default/0dbe193bd5ef5b22d0f41aae989f2ce6', 'default', '0dbe193bd5ef5b22d0f41aae989f2ce6', 'ship', 1, 'Faulted', NULL, NULL, 0, 1798211821095511, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, false, NULL, NULL, NULL, NULL, 'default/family', 0, '0b0f0af6d735b9ab35669c06d1f8e557', 0, 0, NULL, true, false, NULL, NULL, NULL, 1798211821095511, NULL, NULL, NULL, NULL, 1798211821095511, 1798211821095510, 1798211821152828, 1798211821152828, NULL, '{"type":"StepFailed","message":"step ''call'' failed with ConnectionError: closed","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/steps.py\", line 130, in _guarded\n    return await work()\n           ^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 153, in work\n    value = call() if is_async else await cycle.in_thread(call)\n                                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/cycle.py\", line 215, in in_thread\n    return running.result()\n           ^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/threads.py\", line 36, in job\n    outcome: Any = context.run(function, *args)\n                   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 59, in ship\n    await ctx.step(\"call\", ctx.deps.refuse)\n  File \"./quiesce/runtime/calls.py\", line 54, in tracked\n    return await run()\n           ^^^^^^^^^^^\n  File \"./quiesce/runtime/calls.py\", line 37, in run\n    return await perform(record)\n           ^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 77, in perform\n    raise StepFailed(step.name, failure.type, failure.message) from cause\nquiesce.model.errors.StepFailed: step ''call'' failed with ConnectionError: closed\n","calls":["call"]}', NULL, '"fail"');
INSERT INTO public.quiesce_instances VALUES ('default/a4c972665aa02b4315ac1c1af3c79bf4', 'default', 'a4c972665aa02b4315ac1c1af3c79bf4', 'ship', 1, 'Pending', 'parent', NULL, 0, 1798211821175463, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, 'default/family', 0, '3a2f27d631e270ef89a57ee178f37a82', 2, NULL, 1, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798211821175463, NULL, 1798211821175463, NULL, NULL, NULL, NULL, '"end"');
INSERT INTO public.quiesce_instances VALUES ('default/a6cdef13a5b6a4bc90151796f7783641', 'default', 'a6cdef13a5b6a4bc90151796f7783641', 'ship', 1, 'Finished', NULL, NULL, 0, 1798211821175461, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, false, NULL, NULL, NULL, NULL, 'default/family', 0, '3a2f27d631e270ef89a57ee178f37a82', 0, NULL, 1, true, false, NULL, NULL, NULL, 1798211821175461, NULL, NULL, NULL, NULL, 1798211821175461, 1798211821175461, 1798211821192426, 1798211821192426, NULL, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', '"end"');
INSERT INTO public.quiesce_instances VALUES ('default/e302cf85ef1247cd4fdb4e415405036f', 'default', 'e302cf85ef1247cd4fdb4e415405036f', 'ship', 1, 'Suspended', NULL, NULL, 0, 1798211821175462, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, false, NULL, '[["nap","sleep",[],1798298221205200,null]]', 1798298221205200, NULL, 'default/family', 0, '3a2f27d631e270ef89a57ee178f37a82', 1, NULL, 1, true, false, NULL, NULL, NULL, 1798211821192426, NULL, NULL, NULL, NULL, 1798211821175462, 1798211821192426, 1798211821208574, NULL, NULL, NULL, NULL, '"sleep"');
INSERT INTO public.quiesce_instances VALUES ('default/compensating', 'default', 'compensating', 'saga', 1, 'Executing', NULL, NULL, 0, 1798211821366325, '01a2adc6-df13-7572-9641-c1756c21cabe', NULL, 2, 0, 0, 0, 0, 0, 4, 0, false, false, true, true, 'Faulted', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798211821366325, NULL, NULL, NULL, '74234e98afe7498fb5daf1f3', 1798211821366325, 1798211821366325, 1798211821404995, NULL, NULL, '{"type":"PermanentError","message":"out of stock","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 67, in saga\n    raise PermanentError(\"out of stock\")\nquiesce.model.errors.PermanentError: out of stock\n","calls":[]}', NULL, 'null');
INSERT INTO public.quiesce_instances VALUES ('default/pending', 'default', 'pending', 'ship', 0, 'Pending', NULL, 'default/ready/0/ship', 0, 1798211821442334, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798211821442334, NULL, NULL, NULL, '24105546e4824327e6c3769d', 1798211821442334, NULL, 1798211821442334, NULL, NULL, NULL, NULL, '"end"');
INSERT INTO public.quiesce_log VALUES ('default/finished', 1, 'WorkflowSubmitted', 1798211820815220, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/finished', 2, 'ExecutionStarted', 1798211820815220, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/finished', 3, 'WorkflowFinished', 1798211820849237, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('default/faulted', 1, 'WorkflowSubmitted', 1798211820859558, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/faulted', 2, 'ExecutionStarted', 1798211820859558, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/faulted', 3, 'StepFailed', 1798211820868678, 1, '{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":false}');
INSERT INTO public.quiesce_log VALUES ('default/faulted', 4, 'WorkflowFaulted', 1798211820873886, 1, '{"errorType":"StepFailed","message":"step ''call'' failed with ConnectionError: closed"}');
INSERT INTO public.quiesce_log VALUES ('default/sleeping', 1, 'WorkflowSubmitted', 1798211820891515, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/sleeping', 2, 'ExecutionStarted', 1798211820891515, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/sleeping', 3, 'WorkflowSuspended', 1798211820906239, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('default/retrying', 1, 'WorkflowSubmitted', 1798211820911663, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/retrying', 2, 'ExecutionStarted', 1798211820911663, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/retrying', 3, 'StepFailed', 1798211820921807, 1, '{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":true}');
INSERT INTO public.quiesce_log VALUES ('default/retrying', 4, 'WorkflowSuspended', 1798211820926365, 1, '{"waitingFor":["call"]}');
INSERT INTO public.quiesce_log VALUES ('default/cancelled', 1, 'WorkflowSubmitted', 1798211820943197, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/cancelled', 2, 'ExecutionStarted', 1798211820943197, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/cancelled', 3, 'WorkflowSuspended', 1798211820965863, 1, '{"waitingFor":["first"]}');
INSERT INTO public.quiesce_log VALUES ('default/cancelled', 4, 'WorkflowCancelled', 1798211820986004, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('default/waiting', 1, 'WorkflowSubmitted', 1798211820996456, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/waiting', 2, 'ExecutionStarted', 1798211820996456, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/waiting', 3, 'WorkflowSuspended', 1798211821011124, 1, '{"waitingFor":["first"]}');
INSERT INTO public.quiesce_log VALUES ('default/waiting', 4, 'SignalReceived', 1798211821029334, 1, '{"name":"second","source":null,"buffered":false}');
INSERT INTO public.quiesce_log VALUES ('default/paused', 1, 'WorkflowSubmitted', 1798211821035467, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/paused', 2, 'ExecutionStarted', 1798211821035467, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/paused', 3, 'WorkflowSuspended', 1798211821058406, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('default/paused', 4, 'WorkflowPaused', 1798211821071033, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('default/family', 1, 'WorkflowSubmitted', 1798211821092140, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/family', 2, 'ExecutionStarted', 1798211821092140, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/limited-0', 1, 'WorkflowSubmitted', 1798211821095510, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/0dbe193bd5ef5b22d0f41aae989f2ce6', 1, 'WorkflowSubmitted', 1798211821095510, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/ebfa9533e7a527f0c349be23727e2060', 1, 'WorkflowSubmitted', 1798211821095510, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/limited-0', 2, 'ExecutionStarted', 1798211821095510, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/0dbe193bd5ef5b22d0f41aae989f2ce6', 2, 'ExecutionStarted', 1798211821095510, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/limited-1', 1, 'WorkflowSubmitted', 1798211821116522, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/limited-2', 1, 'WorkflowSubmitted', 1798211821126463, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/family', 3, 'WorkflowSuspended', 1798211821126463, 1, '{"waitingFor":["stages"]}');
INSERT INTO public.quiesce_log VALUES ('default/limited-0', 3, 'WorkflowSuspended', 1798211821126463, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('default/schedule:sync:f6cad37b', 1, 'WorkflowSubmitted', 1798211821138531, 0, '{"source":"scheduling.cron"}');
INSERT INTO public.quiesce_log VALUES ('default/schedule:sync:f6cad37b', 2, 'ScheduleFired', 1798211821138531, 0, '{"id":"01a2adc6-de54-7747-b4b4-51d04b97ca0b","schedule":"sync","scheduledAt":"2026-12-25T15:17:01.138531Z","manual":true}');
INSERT INTO public.quiesce_log VALUES ('default/schedule:sync:f6cad37b', 3, 'ExecutionStarted', 1798211821138531, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/interrupted', 1, 'WorkflowSubmitted', 1798211821144870, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/interrupted', 2, 'ExecutionStarted', 1798211821144870, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/schedule:sync:f6cad37b', 4, 'FiringFinished', 1798211821147742, 1, '{"firingId":"01a2adc6-de54-7747-b4b4-51d04b97ca0b","status":"Finished"}');
INSERT INTO public.quiesce_log VALUES ('default/0dbe193bd5ef5b22d0f41aae989f2ce6', 3, 'StepFailed', 1798211821147742, 1, '{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":false}');
INSERT INTO public.quiesce_log VALUES ('default/0dbe193bd5ef5b22d0f41aae989f2ce6', 4, 'WorkflowFaulted', 1798211821152828, 1, '{"errorType":"StepFailed","message":"step ''call'' failed with ConnectionError: closed"}');
INSERT INTO public.quiesce_log VALUES ('default/ebfa9533e7a527f0c349be23727e2060', 2, 'WorkflowUnreachable', 1798211821152828, 0, '{}');
INSERT INTO public.quiesce_log VALUES ('default/family', 4, 'WorkflowWoken', 1798211821152828, 1, '{"cause":"children"}');
INSERT INTO public.quiesce_log VALUES ('default/family', 5, 'ExecutionStarted', 1798211821152828, 2, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/a6cdef13a5b6a4bc90151796f7783641', 1, 'WorkflowSubmitted', 1798211821175461, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/e302cf85ef1247cd4fdb4e415405036f', 1, 'WorkflowSubmitted', 1798211821175461, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/a4c972665aa02b4315ac1c1af3c79bf4', 1, 'WorkflowSubmitted', 1798211821175461, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/a6cdef13a5b6a4bc90151796f7783641', 2, 'ExecutionStarted', 1798211821175461, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/family', 6, 'WorkflowSuspended', 1798211821187399, 2, '{"waitingFor":["parcels"]}');
INSERT INTO public.quiesce_log VALUES ('default/a6cdef13a5b6a4bc90151796f7783641', 3, 'WorkflowFinished', 1798211821192426, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('default/e302cf85ef1247cd4fdb4e415405036f', 2, 'ExecutionStarted', 1798211821192426, 1, '{"node":"01a2adc6-dcd7-7006-9a94-36bb8b038490"}');
INSERT INTO public.quiesce_log VALUES ('default/e302cf85ef1247cd4fdb4e415405036f', 3, 'WorkflowSuspended', 1798211821208574, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('default/interrupted', 3, 'WorkflowInterrupted', 1798211821300428, 1, '{"interruptedAt":"2026-12-25T15:17:01.300428Z","reason":"DeadlineBreach","generationId":"01a2adc6-dcd7-7006-9a94-36bb8b038490","lastActivityId":"gate","lastActivityNodeId":"ship/gate","ingressSourceName":null,"burstDuration":0.153295}');
INSERT INTO public.quiesce_log VALUES ('default/compensating', 1, 'WorkflowSubmitted', 1798211821366325, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/compensating', 2, 'ExecutionStarted', 1798211821366325, 1, '{"node":"01a2adc6-df13-7572-9641-c1756c21cabe"}');
INSERT INTO public.quiesce_log VALUES ('default/compensating', 3, 'CompensationStarted', 1798211821404995, 1, '{"then":"Faulted"}');
INSERT INTO public.quiesce_log VALUES ('default/compensating', 4, 'ExecutionStarted', 1798211821404995, 2, '{"node":"01a2adc6-df13-7572-9641-c1756c21cabe"}');
INSERT INTO public.quiesce_log VALUES ('default/pending', 1, 'WorkflowSubmitted', 1798211821442334, 0, '{"source":null}');
INSERT INTO public.quiesce_nodes VALUES ('01a2adc6-df13-7572-9641-c1756c21cabe', 'default', 'node', 3970, 1798211821339394, 2000000, '[["ship",1],["saga",1],["family",1],["limited",1],["sync",1]]', '{"sync":"36c9eb6093c1d9ca85ea24a7ef881724"}', 1798211821424739, 'AdministrativePause', 1, 2, '[{"name":"internal.orphaned-executions","lastRunAt":"2026-12-25T15:17:01.379279Z","lastError":null},{"name":"internal.stray-executions","lastRunAt":"2026-12-25T15:17:01.366094Z","lastError":null},{"name":"internal.abandoned-locks","lastRunAt":null,"lastError":null},{"name":"internal.retention","lastRunAt":null,"lastError":null}]', false, NULL, NULL);
INSERT INTO public.quiesce_rates VALUES ('258c8dd33ef303db01d441e5a4b3b351', 'default', 1798215421095510, 1798215421095510, '{"entries":[[1798211821095510,1]],"partner":null}');
INSERT INTO public.quiesce_receipts VALUES ('01a2adc6-dcd7-7006-9a94-36baaa14e908', 56, 1798211821310206);
INSERT INTO public.quiesce_receipts VALUES ('01a2adc6-df11-77b5-b424-72d2b1b37aba', 7, 1798211821441698);
INSERT INTO public.quiesce_schedules VALUES ('default', 'sync', 'sync', '@daily UTC', 'permanent', 'latest', '36c9eb6093c1d9ca85ea24a7ef881724', false, 1798211820771936, 1798243200000000, 1798211821138531, 'schedule:sync:f6cad37b', '{"version":1,"input":"null","keepSteps":false,"maxOutstanding":null}');
INSERT INTO public.quiesce_scopes VALUES ('default', 2, 1798211821415213, 'a stored pause', 'program', true, false, false, NULL, '["ship"]', '{}');
INSERT INTO public.quiesce_signals VALUES ('default/waiting', 'key:once', 'default', 'second', 1798211821029334, NULL, NULL, 1798211821029334, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/finished', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798211820828884, 1798211820829808, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/finished', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798211820836893, 1798211820847392, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/faulted', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798211820861633, 1798211820863251, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/faulted', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798211820864704, 1798211820866662, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/faulted', 'call', 'step', 'Failed', 1, 1, NULL, 1798211820867545, 1798211820868678, 0, '{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}', NULL);
INSERT INTO public.quiesce_steps VALUES ('default/sleeping', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798211820894886, 1798211820897029, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/sleeping', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798211820899756, 1798211820902900, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/sleeping', 'nap', 'sleep', 'Waiting', 0, 1, 1798298220904787, 1798211820904029, 1798211820904787, 0, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/retrying', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798211820913128, 1798211820914105, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/retrying', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798211820915181, 1798211820918852, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/retrying', 'call', 'step', 'Retrying', 1, 1, 1798215420921807, 1798211820920096, 1798211820921807, 0, '{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}', NULL);
INSERT INTO public.quiesce_steps VALUES ('default/cancelled', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798211820947233, 1798211820950608, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/cancelled', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798211820957714, 1798211820961420, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/cancelled', 'first', 'wait', 'Waiting', 0, 1, NULL, 1798211820962761, 1798211820963630, 9, NULL, '["first"]');
INSERT INTO public.quiesce_steps VALUES ('default/waiting', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798211820998944, 1798211820999642, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/waiting', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798211821001137, 1798211821003410, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/waiting', 'first', 'wait', 'Waiting', 0, 1, NULL, 1798211821005375, 1798211821006433, 9, NULL, '["first"]');
INSERT INTO public.quiesce_steps VALUES ('default/paused', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798211821040524, 1798211821041520, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/paused', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798211821045864, 1798211821053748, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/paused', 'nap', 'sleep', 'Waiting', 0, 1, 1798298221056234, 1798211821055386, 1798211821056234, 0, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/limited-0', 'nap', 'sleep', 'Waiting', 0, 1, 1798298221116522, 1798211821115193, 1798211821116523, 0, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/0dbe193bd5ef5b22d0f41aae989f2ce6', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798211821115317, 1798211821121319, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/0dbe193bd5ef5b22d0f41aae989f2ce6', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798211821122800, 1798211821142649, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/0dbe193bd5ef5b22d0f41aae989f2ce6', 'call', 'step', 'Failed', 1, 1, NULL, 1798211821143765, 1798211821147742, 0, '{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}', NULL);
INSERT INTO public.quiesce_steps VALUES ('default/interrupted', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798211821144870, 1798211821150301, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/interrupted', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798211821152984, 1798211821168345, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/family', 'stages', 'children', 'Failed', 0, 2, NULL, 1798211821094452, 1798211821168346, 303, '{"type":"ChildFailed","message":"0dbe193bd5ef5b22d0f41aae989f2ce6 is Faulted","traceback":null,"calls":[]}', '{"family":"0b0f0af6d735b9ab35669c06d1f8e557","count":2,"failures":{"0":["0dbe193bd5ef5b22d0f41aae989f2ce6","Faulted","StepFailed","step ''call'' failed with ConnectionError: closed"],"1":["ebfa9533e7a527f0c349be23727e2060","Unreachable","Unreachable","the instance is Unreachable"]},"results":[null,null]}');
INSERT INTO public.quiesce_steps VALUES ('default/family', 'parcels', 'children', 'Waiting', 0, 2, NULL, 1798211821174039, 1798211821175464, 45, NULL, '{"family":"3a2f27d631e270ef89a57ee178f37a82"}');
INSERT INTO public.quiesce_steps VALUES ('default/a6cdef13a5b6a4bc90151796f7783641', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798211821183377, 1798211821185489, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/a6cdef13a5b6a4bc90151796f7783641', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798211821187351, 1798211821190734, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/e302cf85ef1247cd4fdb4e415405036f', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798211821198703, 1798211821199425, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO public.quiesce_steps VALUES ('default/e302cf85ef1247cd4fdb4e415405036f', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798211821200389, 1798211821202524, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/e302cf85ef1247cd4fdb4e415405036f', 'nap', 'sleep', 'Waiting', 0, 1, 1798298221205200, 1798211821203936, 1798211821205200, 0, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/compensating', 'charge', 'step', 'Succeeded', 1, 1, NULL, 1798211821380806, 1798211821388060, 4, NULL, 'null');
INSERT INTO public.quiesce_steps VALUES ('default/compensating', 'refund', 'compensation', 'Armed', 0, 1, NULL, 1798211821402891, 1798211821402891, 1, NULL, '1');
INSERT INTO public.quiesce_ticks VALUES ('default', 'internal.abandoned-locks', 1798211820000000);
INSERT INTO public.quiesce_ticks VALUES ('default', 'internal.retention', 1798211820000000);
INSERT INTO public.quiesce_variables VALUES ('default/finished', 'key', 1798211820838908, '"1a5a8fddd745c42ae8a1f6f68d27f3d4"');
INSERT INTO public.quiesce_variables VALUES ('default/faulted', 'key', 1798211820865669, '"b70e39a6799bdc405d4afea41cb023c2"');
INSERT INTO public.quiesce_variables VALUES ('default/sleeping', 'key', 1798211820901410, '"010299e76403b56ad2b19a9f1d1c9144"');
INSERT INTO public.quiesce_variables VALUES ('default/retrying', 'key', 1798211820916916, '"343843e97b2465417eeb0913bdf1d710"');
INSERT INTO public.quiesce_variables VALUES ('default/cancelled', 'key', 1798211820959670, '"e149172df531202cb14278bbf3553edb"');
INSERT INTO public.quiesce_variables VALUES ('default/waiting', 'key', 1798211821002187, '"4e88f17447481d7408e2f71b066954fd"');
INSERT INTO public.quiesce_variables VALUES ('default/paused', 'key', 1798211821052194, '"4ea8868e370e9c18ba32215f42af6f75"');
INSERT INTO public.quiesce_variables VALUES ('default/0dbe193bd5ef5b22d0f41aae989f2ce6', 'key', 1798211821134494, '"e2d77c88244d9e12a96bb5c35f7d1e01"');
INSERT INTO public.quiesce_variables VALUES ('default/schedule:sync:f6cad37b', 'watermark', 1798211821144871, '1');
INSERT INTO public.quiesce_variables VALUES ('default/interrupted', 'key', 1798211821163424, '"869e6b0c0178c5d6257b27bfc9aa769d"');
INSERT INTO public.quiesce_variables VALUES ('default/a6cdef13a5b6a4bc90151796f7783641', 'key', 1798211821189724, '"fc238290f1fa6b444464412b445f6977"');
INSERT INTO public.quiesce_variables VALUES ('default/e302cf85ef1247cd4fdb4e415405036f', 'key', 1798211821201173, '"4169db126bad20608898880781edbcb5"');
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
