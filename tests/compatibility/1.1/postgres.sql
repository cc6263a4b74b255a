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
CREATE TABLE public.quiesce_aliases (
    key text NOT NULL COLLATE pg_catalog."C",
    instance text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    scope text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL
);
CREATE TABLE public.quiesce_asks (
    id text NOT NULL COLLATE pg_catalog."C",
    instance text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    scope text NOT NULL COLLATE pg_catalog."C",
    signal text NOT NULL COLLATE pg_catalog."C",
    updated_at bigint NOT NULL,
    wait text COLLATE pg_catalog."C",
    mismatch bigint,
    rejection text COLLATE pg_catalog."C",
    reply text COLLATE pg_catalog."C"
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
    input text NOT NULL COLLATE pg_catalog."C",
    forked_from text COLLATE pg_catalog."C",
    has_streams boolean,
    submission_key text COLLATE pg_catalog."C",
    carried text COLLATE pg_catalog."C",
    on_fault text COLLATE pg_catalog."C",
    fair_key text COLLATE pg_catalog."C",
    fair_arrival bigint,
    limit_keys text COLLATE pg_catalog."C",
    job_pause text COLLATE pg_catalog."C",
    kept_until bigint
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
CREATE TABLE public.quiesce_fair_clocks (
    lane text NOT NULL COLLATE pg_catalog."C",
    writer text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    at bigint NOT NULL
);
CREATE TABLE public.quiesce_fair_places (
    instance text NOT NULL COLLATE pg_catalog."C",
    lane text NOT NULL COLLATE pg_catalog."C",
    line text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL
);
CREATE TABLE public.quiesce_follow_ups (
    instance text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    line text NOT NULL COLLATE pg_catalog."C",
    signals integer NOT NULL,
    inherited boolean NOT NULL
);
CREATE TABLE public.quiesce_forgotten_steps (
    instance text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    retry bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    attempts integer NOT NULL,
    execution bigint NOT NULL,
    started_at bigint NOT NULL,
    recorded_at bigint NOT NULL,
    error text COLLATE pg_catalog."C",
    preview text COLLATE pg_catalog."C"
);
CREATE TABLE public.quiesce_format (
    identity text NOT NULL COLLATE pg_catalog."C",
    format integer NOT NULL,
    oldest_format integer NOT NULL,
    oldest_release text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.quiesce_labels (
    instance text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    derived boolean NOT NULL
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
    ( SELECT COALESCE(jsonb_agg(jsonb_build_object('name', (wait.value -> 0), 'kind',
                CASE
                    WHEN (jsonb_array_length(wait.value) > 5) THEN '"throttle"'::jsonb
                    ELSE (wait.value -> 1)
                END, 'signals', (wait.value -> 2), 'until', to_char((('1970-01-01 00:00:00+00'::timestamp with time zone + ((((wait.value ->> 3))::bigint)::double precision * '00:00:00.000001'::interval)) AT TIME ZONE 'UTC'::text), 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'::text))), '[]'::jsonb) AS "coalesce"
           FROM jsonb_array_elements((quiesce_instances.waiting_for)::jsonb) wait(value)) AS waiting_for,
        CASE
            WHEN ((quiesce_instances.status = 'Pending'::text) AND (quiesce_instances.held_by IS NULL) AND (quiesce_instances."position" >= '1152921504606846976'::bigint)) THEN 'code'::text
            WHEN (quiesce_instances.status = ANY (ARRAY['Pending'::text, 'Interrupted'::text])) THEN quiesce_instances.held_by
            ELSE NULL::text
        END AS held_by,
    ((quiesce_instances.ending IS NOT NULL) AND (quiesce_instances.finished_at IS NULL)) AS compensating,
    (regexp_replace(replace(quiesce_instances.progress, '\\'::text, '\u005c'::text), '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..'::text, '\\ufffd'::text, 'g'::text))::jsonb AS progress,
    (((regexp_replace(replace(quiesce_instances.firing, '\\'::text, '\u005c'::text), '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..'::text, '\\ufffd'::text, 'g'::text))::jsonb - 'permanent'::text) - 'keepSteps'::text) AS firing,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((quiesce_instances.created_at)::double precision * '00:00:00.000001'::interval)) AS created_at,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((quiesce_instances.updated_at)::double precision * '00:00:00.000001'::interval)) AS updated_at,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((quiesce_instances.finished_at)::double precision * '00:00:00.000001'::interval)) AS finished_at,
    ( SELECT COALESCE(jsonb_object_agg(l.name, l.value), '{}'::jsonb) AS "coalesce"
           FROM public.quiesce_labels l
          WHERE ((l.instance = quiesce_instances.key) AND (l.created_at = quiesce_instances.created_at))) AS labels,
    quiesce_instances.forked_from,
    quiesce_instances.submission_key AS key
   FROM public.quiesce_instances;
CREATE TABLE public.quiesce_job_changes (
    scope text NOT NULL COLLATE pg_catalog."C",
    instance text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL
);
CREATE TABLE public.quiesce_keys (
    line text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    first_number bigint NOT NULL,
    instance text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    scope text NOT NULL COLLATE pg_catalog."C",
    submission_key text NOT NULL COLLATE pg_catalog."C",
    due_at bigint,
    debounced_since bigint
);
CREATE VIEW public.quiesce_labels_view AS
 SELECT l.scope,
    i.id AS instance_id,
    l.name,
    l.value
   FROM (public.quiesce_labels l
     JOIN public.quiesce_instances i ON (((i.key = l.instance) AND (i.created_at = l.created_at))));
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
CREATE TABLE public.quiesce_mismatches (
    instance text NOT NULL COLLATE pg_catalog."C",
    id bigint NOT NULL,
    scope text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    execution bigint NOT NULL,
    tried_by text NOT NULL COLLATE pg_catalog."C",
    wait text COLLATE pg_catalog."C",
    wait_epoch bigint,
    wait_started_at bigint,
    signal text COLLATE pg_catalog."C"
);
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
    force_request text COLLATE pg_catalog."C",
    abandoned_threads integer,
    max_cycles integer,
    oldest_cycles text COLLATE pg_catalog."C"
);
CREATE TABLE public.quiesce_positions (
    scope text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    writer text NOT NULL COLLATE pg_catalog."C"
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
    template text NOT NULL COLLATE pg_catalog."C",
    job text COLLATE pg_catalog."C",
    gate text COLLATE pg_catalog."C",
    history text COLLATE pg_catalog."C",
    backfill text COLLATE pg_catalog."C",
    retry_at bigint,
    turn bigint
);
CREATE TABLE public.quiesce_stored_schedules (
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
    template text NOT NULL COLLATE pg_catalog."C",
    job text COLLATE pg_catalog."C",
    gate text COLLATE pg_catalog."C",
    history text COLLATE pg_catalog."C",
    backfill text COLLATE pg_catalog."C",
    retry_at bigint,
    turn bigint
);
CREATE VIEW public.quiesce_schedules_view AS
 SELECT s.scope,
    s.name,
    s.workflow,
    s.timing,
        CASE
            WHEN (s.delivery = 'job'::text) THEN 'permanent'::text
            ELSE s.delivery
        END AS delivery,
    s.misfire,
    s.paused,
    (EXISTS ( SELECT 1
           FROM public.quiesce_nodes n
          WHERE ((n.scope = s.scope) AND (n.reason = ANY (ARRAY['None'::text, 'AdministrativePause'::text])) AND (((n.seen_at + n.lease))::numeric > (EXTRACT(epoch FROM now()) * (1000000)::numeric)) AND (((n.schedules)::jsonb -> s.name) IS NOT NULL)))) AS active,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((s.next_at)::double precision * '00:00:00.000001'::interval)) AS next_firing_at,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((s.last_at)::double precision * '00:00:00.000001'::interval)) AS last_firing_at,
    s.last_instance AS last_instance_id,
    false AS stored,
        CASE
            WHEN (s.delivery = 'job'::text) THEN s.job
            ELSE NULL::text
        END AS job
   FROM public.quiesce_schedules s
  WHERE (NOT (EXISTS ( SELECT 1
           FROM public.quiesce_stored_schedules t
          WHERE ((t.scope = s.scope) AND (t.name = s.name)))))
UNION ALL
 SELECT s.scope,
    s.name,
    s.workflow,
    s.timing,
        CASE
            WHEN (s.delivery = 'job'::text) THEN 'permanent'::text
            ELSE s.delivery
        END AS delivery,
    s.misfire,
    s.paused,
    (EXISTS ( SELECT 1
           FROM public.quiesce_nodes n
          WHERE ((n.scope = s.scope) AND (n.reason = ANY (ARRAY['None'::text, 'AdministrativePause'::text])) AND (((n.seen_at + n.lease))::numeric > (EXTRACT(epoch FROM now()) * (1000000)::numeric)) AND ((n.workflows)::jsonb @> jsonb_build_array(jsonb_build_array(s.workflow)))))) AS active,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((s.next_at)::double precision * '00:00:00.000001'::interval)) AS next_firing_at,
    ('1970-01-01 00:00:00+00'::timestamp with time zone + ((s.last_at)::double precision * '00:00:00.000001'::interval)) AS last_firing_at,
    s.last_instance AS last_instance_id,
    true AS stored,
        CASE
            WHEN (s.delivery = 'job'::text) THEN s.job
            ELSE NULL::text
        END AS job
   FROM public.quiesce_stored_schedules s;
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
    log_levels text NOT NULL COLLATE pg_catalog."C",
    paused_nodes text COLLATE pg_catalog."C",
    later_reasons text COLLATE pg_catalog."C"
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
    payload text COLLATE pg_catalog."C",
    sent_at bigint,
    passes_on boolean,
    ask text COLLATE pg_catalog."C"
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
    value text COLLATE pg_catalog."C",
    follows text COLLATE pg_catalog."C",
    signal_check text COLLATE pg_catalog."C",
    reply_to text COLLATE pg_catalog."C"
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
CREATE TABLE public.quiesce_stops (
    node text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    instance text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL
);
CREATE TABLE public.quiesce_stream_attempts (
    instance text NOT NULL COLLATE pg_catalog."C",
    epoch bigint NOT NULL,
    step text NOT NULL COLLATE pg_catalog."C",
    stream text NOT NULL COLLATE pg_catalog."C",
    first_offset bigint,
    kept bigint
);
CREATE TABLE public.quiesce_stream_chunks (
    instance text NOT NULL COLLATE pg_catalog."C",
    stream text NOT NULL COLLATE pg_catalog."C",
    last_offset bigint NOT NULL,
    step text NOT NULL COLLATE pg_catalog."C",
    item_count integer NOT NULL,
    size bigint NOT NULL,
    retracts_after bigint,
    lines text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.quiesce_streams (
    instance text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    last_offset bigint NOT NULL,
    item_count bigint NOT NULL,
    size bigint NOT NULL,
    largest bigint NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.quiesce_throttle_waiters (
    id text NOT NULL COLLATE pg_catalog."C",
    line text COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    instance text NOT NULL COLLATE pg_catalog."C",
    step text NOT NULL COLLATE pg_catalog."C",
    run text NOT NULL COLLATE pg_catalog."C",
    declined_in bigint,
    concurrency integer,
    rate integer,
    period bigint NOT NULL
);
CREATE TABLE public.quiesce_throttles (
    scope text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    wake_at bigint NOT NULL,
    unserved_since bigint,
    state text NOT NULL COLLATE pg_catalog."C"
);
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
INSERT INTO public.quiesce_alembic_version VALUES ('0002');
INSERT INTO public.quiesce_aliases VALUES ('since-1.1/alias', 'since-1.1/chat', 1798617424853572, 'since-1.1', 1798617424940808);
INSERT INTO public.quiesce_aliases VALUES ('since-1.1/alias/c02b072b83da802ecf6c070441aef122', 'since-1.1/chat', 1798617424853572, 'since-1.1', 1798617424940808);
INSERT INTO public.quiesce_aliases VALUES ('since-1.1/debounced-0', 'since-1.1/debounced-3', 1798617424991881, 'since-1.1', 1798617424996087);
INSERT INTO public.quiesce_asks VALUES ('cabab44b924f9ecc96d063eb21d9cf1c', 'since-1.1/chat', 1798617424853572, 'since-1.1', 'key:once', 1798617424894522, 'first', NULL, NULL, '"HI"');
INSERT INTO public.quiesce_audit VALUES ('default', 1, 'InstanceCancelRequested', 1798617424411516, 'program', '{"id":"cancelled","reason":null,"force":false}');
INSERT INTO public.quiesce_audit VALUES ('default', 2, 'InstancePauseRequested', 1798617424460372, 'operator', '{"id":"paused","reason":null,"children":false}');
INSERT INTO public.quiesce_audit VALUES ('default', 3, 'ScheduleTriggerRequested', 1798617424528431, 'operator', '{"schedule":"sync","id":"schedule:sync:f6cad37b","reason":null}');
INSERT INTO public.quiesce_audit VALUES ('default', 4, 'WorkflowPauseRequested', 1798617424620421, 'operator', '{"workflow":"ship","reason":null}');
INSERT INTO public.quiesce_audit VALUES ('default', 5, 'DrainStarted', 1798617424638771, 'quiesce', '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc","hostname":"node","pid":29237,"trigger":"HostStopSignal","activeExecutionCycleCount":1}');
INSERT INTO public.quiesce_audit VALUES ('default', 6, 'DrainCompleted', 1798617424694232, 'quiesce', '{"trigger":"HostStopSignal","overallResult":"DeadlineExceeded","startedAt":"2026-12-30T07:57:04.637496Z","completedAt":"2026-12-30T07:57:04.693382Z","pausePhaseDuration":0.003049,"waitPhaseDuration":0.047134,"sources":[{"name":"http.trigger","state":"Paused","lastError":null,"wasForceStopped":false},{"name":"scheduling.cron","state":"Paused","lastError":null,"wasForceStopped":false},{"name":"internal.bookmark-queue-worker","state":"Paused","lastError":null,"wasForceStopped":false}],"executionCyclesForceCancelledCount":1,"executionCyclesHandedOverCount":0,"forceCancelledInstanceIds":["interrupted"],"persistenceFailures":[],"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc","hostname":"node","pid":29237}');
INSERT INTO public.quiesce_audit VALUES ('since-1.1', 1, 'InstanceForkRequested', 1798617424967907, 'program', '{"id":"original","forkId":"fork","fromStep":"nap","reason":null}');
INSERT INTO public.quiesce_audit VALUES ('since-1.1', 2, 'InstancePauseRequested', 1798617425028378, 'program', '{"id":"job","reason":null,"children":true}');
INSERT INTO public.quiesce_audit VALUES ('since-1.1', 3, 'ScheduleStoreRequested', 1798617425145882, 'program', '{"schedule":"stored","workflow":"nap","timing":"0 9 1 1 * Asia/Tokyo","reason":null}');
INSERT INTO public.quiesce_audit VALUES ('default', 7, 'RuntimePauseRequested', 1798617425179051, 'program', '{"reason":"a stored pause","hold":false,"persist":true}');
INSERT INTO public.quiesce_fair_clocks VALUES ('since-1.1/0/export', '01a2c5f3-e38e-7717-90e3-ec79f085e1cc', 'since-1.1', 576460752303456256, 1798617425067985);
INSERT INTO public.quiesce_fair_places VALUES ('since-1.1/export-b', 'since-1.1/0/export', 'since-1.1/0/export/2dd998389ef24f7fddad1db984960a04', 576460752303489024);
INSERT INTO public.quiesce_follow_ups VALUES ('since-1.1/chat', 'signals:01a2c5f3-e42e-7069-8c89-511402f5fd1a', 1798617424853572, '017dac9d9ee779c07716d56a0949c9e1', 1, false);
INSERT INTO public.quiesce_format VALUES ('fab46cbbd0bc43eebbb75e6db8bc2dcb', 2, 1, '1.0.0');
INSERT INTO public.quiesce_instances VALUES ('default/finished', 'default', 'finished', 'ship', 1, 'Finished', NULL, NULL, 0, 1798617424258992, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424258992, NULL, NULL, NULL, '24105546e4824327e6c3769d', 1798617424258992, 1798617424258992, 1798617424320343, 1798617424320343, NULL, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', '"end"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/faulted', 'default', 'faulted', 'ship', 1, 'Faulted', NULL, NULL, 0, 1798617424328964, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424328964, NULL, NULL, NULL, '34e382cfb94027bb2ebfad2b', 1798617424328964, 1798617424328964, 1798617424341604, 1798617424341604, NULL, '{"type":"StepFailed","message":"step ''call'' failed with ConnectionError: closed","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/execution/steps/attempts.py\", line 102, in run_attempt\n    value = await work\n            ^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/performing.py\", line 141, in _invoke_and_encode\n    value = await invoke(cycle, step, attempt, on_loop=on_loop)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/invocation.py\", line 48, in _invoke_in_thread\n    value = await cycle.in_thread(call)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/cycle.py\", line 407, in in_thread\n    return running.result()\n           ^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/process/threads.py\", line 86, in _call\n    result = context.run(function, *args)\n             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/cycle.py\", line 424, in _run_unless_closed\n    return function(*args)\n           ^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/invocation.py\", line 59, in _call_plain\n    value = step.function(*step.args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 59, in ship\n    await ctx.step(\"call\", ctx.deps.refuse)\n  File \"./quiesce/runtime/execution/context/calls.py\", line 86, in _run_named\n    result = await perform(record)\n             ^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/performing.py\", line 101, in perform\n    raise StepFailed(step.name, failure.type, failure.message) from cause\nquiesce.model.errors.StepFailed: step ''call'' failed with ConnectionError: closed\n","calls":["call"]}', NULL, '"fail"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/sleeping', 'default', 'sleeping', 'ship', 1, 'Suspended', NULL, NULL, 0, 1798617424357604, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, true, NULL, '[["nap","sleep",[],1798703824362469,null]]', 1798703824362469, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424357604, NULL, NULL, NULL, '0bb2388cc80f97389224c151', 1798617424357604, 1798617424357604, 1798617424363689, NULL, NULL, NULL, NULL, '"sleep"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/retrying', 'default', 'retrying', 'ship', 1, 'Suspended', NULL, NULL, 0, 1798617424373581, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, true, NULL, '[["call","retry",[],1798621024381569,null]]', 1798621024381569, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424373581, NULL, NULL, NULL, 'edf916f660660da65a1f21d7', 1798617424373581, 1798617424373581, 1798617424382975, NULL, NULL, NULL, NULL, '"retry"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/cancelled', 'default', 'cancelled', 'ship', 1, 'Cancelled', NULL, NULL, 0, 1798617424391185, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424391185, NULL, NULL, NULL, 'f3010736707aae1a39dfde0a', 1798617424391185, 1798617424391185, 1798617424411516, 1798617424411516, NULL, NULL, NULL, '"wait"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/waiting', 'default', 'waiting', 'ship', 1, 'Suspended', NULL, NULL, 0, 1798617424421867, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 1, true, false, true, true, NULL, '[["first","signal",["first"],null,null]]', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424421867, NULL, NULL, NULL, 'f3010736707aae1a39dfde0a', 1798617424421867, 1798617424421867, 1798617424437800, NULL, NULL, NULL, NULL, '"wait"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/paused', 'default', 'paused', 'ship', 1, 'Paused', NULL, NULL, 0, 1798617424441601, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, true, NULL, NULL, 1798703824447702, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424441601, NULL, NULL, NULL, '0bb2388cc80f97389224c151', 1798617424441601, 1798617424441601, 1798617424460372, NULL, NULL, NULL, NULL, '"sleep"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/limited-1', 'default', 'limited-1', 'limited', 1, 'Pending', 'ordered_by', NULL, 0, 1798617424504379, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, 'ba697cf6f92773583f9ca1757669ff1d', '258c8dd33ef303db01d441e5a4b3b351', '2591347b3ad634022a290960152cb89f', 1798617424504379, NULL, NULL, NULL, '6b86b273ff34fce19d6b804e', 1798617424504379, NULL, 1798617424504379, NULL, NULL, NULL, NULL, '1', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/limited-0', 'default', 'limited-0', 'limited', 1, 'Suspended', NULL, NULL, 0, 1798617424481104, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, true, NULL, '[["nap","sleep",[],1798703824504379,null]]', 1798703824504379, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, 'ba697cf6f92773583f9ca1757669ff1d', '258c8dd33ef303db01d441e5a4b3b351', '2591347b3ad634022a290960152cb89f', 0, NULL, NULL, NULL, '5feceb66ffc86f38d952786c', 1798617424481104, 1798617424481102, 1798617424509987, NULL, NULL, NULL, NULL, '0', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/limited-2', 'default', 'limited-2', 'limited', 1, 'Pending', 'ordered_by', NULL, 0, 1798617424509987, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, 'ba697cf6f92773583f9ca1757669ff1d', '258c8dd33ef303db01d441e5a4b3b351', '2591347b3ad634022a290960152cb89f', 1798617424509987, NULL, NULL, NULL, 'd4735e3a265e16eee03f5971', 1798617424509987, NULL, 1798617424509987, NULL, NULL, NULL, NULL, '2', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/schedule:sync:f6cad37b', 'default', 'schedule:sync:f6cad37b', 'sync', 1, 'Idle', NULL, NULL, 0, 1798617424528431, NULL, 'scheduling.cron', 1, 0, 0, 0, 1, 0, 4, 0, false, false, true, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, NULL, NULL, '{"id":"01a2c5f3-e292-70de-9148-2b458149e86d","schedule":"sync","scheduledAt":"2026-12-30T07:57:04.528431Z","manual":true,"permanent":true,"keepSteps":false}', NULL, NULL, 1798617424528431, NULL, 1798617424541309, NULL, NULL, NULL, 'null', 'null', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/76f60568dcffb6bd200084724896d42d', 'default', '76f60568dcffb6bd200084724896d42d', 'ship', 1, 'Faulted', NULL, NULL, 0, 1798617424481102, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, true, NULL, NULL, NULL, NULL, 'default/family', 0, '9f55e74cf2dd0f6ea35d5a848b9d203c', 0, 0, NULL, true, false, NULL, NULL, NULL, 1798617424481102, NULL, NULL, NULL, NULL, 1798617424481102, 1798617424481102, 1798617424547049, 1798617424547049, NULL, '{"type":"StepFailed","message":"step ''call'' failed with ConnectionError: closed","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/execution/steps/attempts.py\", line 102, in run_attempt\n    value = await work\n            ^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/performing.py\", line 141, in _invoke_and_encode\n    value = await invoke(cycle, step, attempt, on_loop=on_loop)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/invocation.py\", line 48, in _invoke_in_thread\n    value = await cycle.in_thread(call)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/cycle.py\", line 407, in in_thread\n    return running.result()\n           ^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/process/threads.py\", line 86, in _call\n    result = context.run(function, *args)\n             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/cycle.py\", line 424, in _run_unless_closed\n    return function(*args)\n           ^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/invocation.py\", line 59, in _call_plain\n    value = step.function(*step.args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 59, in ship\n    await ctx.step(\"call\", ctx.deps.refuse)\n  File \"./quiesce/runtime/execution/context/calls.py\", line 86, in _run_named\n    result = await perform(record)\n             ^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/performing.py\", line 101, in perform\n    raise StepFailed(step.name, failure.type, failure.message) from cause\nquiesce.model.errors.StepFailed: step ''call'' failed with ConnectionError: closed\n","calls":["call"]}', NULL, '"fail"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/58a86cda24b9b2245d8b7ece1bae8ca1', 'default', '58a86cda24b9b2245d8b7ece1bae8ca1', 'ship', 1, 'Unreachable', NULL, NULL, 0, 1798617424481103, NULL, NULL, 0, 0, 0, 0, 0, 0, 2, 0, false, false, true, false, NULL, NULL, NULL, NULL, 'default/family', 0, '9f55e74cf2dd0f6ea35d5a848b9d203c', 1, 1, NULL, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798617424481103, NULL, 1798617424547049, 1798617424547049, NULL, NULL, NULL, '"end"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/ac1d2b32705a1f73e96d1f4c2b0f9ce2', 'default', 'ac1d2b32705a1f73e96d1f4c2b0f9ce2', 'ship', 1, 'Pending', 'parent', NULL, 0, 1798617424562044, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, 'default/family', 0, '66b81f747601c72b63d6f0dc3ca454b4', 2, NULL, 1, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798617424562044, NULL, 1798617424562044, NULL, NULL, NULL, NULL, '"end"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/family', 'default', 'family', 'family', 1, 'Suspended', NULL, NULL, 0, 1798617424547049, NULL, NULL, 2, 0, 0, 0, 0, 0, 6, 1, false, false, true, true, NULL, '[["parcels","children",[],null,"66b81f747601c72b63d6f0dc3ca454b4"]]', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424478971, NULL, NULL, NULL, '74234e98afe7498fb5daf1f3', 1798617424478971, 1798617424478971, 1798617424570115, NULL, NULL, NULL, NULL, 'null', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/76ffd2b308e711c73352e2e4721091f6', 'default', '76ffd2b308e711c73352e2e4721091f6', 'ship', 1, 'Finished', NULL, NULL, 0, 1798617424562042, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, true, NULL, NULL, NULL, NULL, 'default/family', 0, '66b81f747601c72b63d6f0dc3ca454b4', 0, NULL, 1, true, false, NULL, NULL, NULL, 1798617424562042, NULL, NULL, NULL, NULL, 1798617424562042, 1798617424562042, 1798617424573787, 1798617424573787, NULL, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', '"end"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/interrupted', 'default', 'interrupted', 'ship', 1, 'Interrupted', NULL, 'default/ready/1/ship', 0, 1798617424537174, NULL, NULL, 1, 1, 0, 0, 0, 0, 3, 0, false, false, true, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424537174, NULL, NULL, NULL, '4f83d3c80ad2f21ad63b667d', 1798617424537174, 1798617424537174, 1798617424688947, NULL, NULL, NULL, NULL, '"gate"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/0cdfa87adf379fe29fdd1762cd3f5557', 'default', '0cdfa87adf379fe29fdd1762cd3f5557', 'ship', 1, 'Suspended', NULL, NULL, 0, 1798617424562043, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, true, NULL, '[["nap","sleep",[],1798703824583788,null]]', 1798703824583788, NULL, 'default/family', 0, '66b81f747601c72b63d6f0dc3ca454b4', 1, NULL, 1, true, false, NULL, NULL, NULL, 1798617424573787, NULL, NULL, NULL, NULL, 1798617424562043, 1798617424573787, 1798617424584857, NULL, NULL, NULL, NULL, '"sleep"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/throttled', 'since-1.1', 'throttled', 'throttled', 1, 'Suspended', NULL, NULL, 0, 1798617425049856, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, true, NULL, '[["call-1","retry",[],null,null,"crm"]]', 1798617450000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617425049856, NULL, NULL, NULL, '74234e98afe7498fb5daf1f3', 1798617425049856, 1798617425049856, 1798617425063198, NULL, NULL, NULL, NULL, 'null', NULL, NULL, NULL, '{"tenant":"acme"}', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/chat', 'since-1.1', 'chat', 'chat', 1, 'Executing', NULL, NULL, 0, 1798617424853572, '01a2c5f3-e38b-71a0-84d0-096f3205ad24', NULL, 1, 0, 0, 0, 0, 0, 4, 2, true, false, true, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424853572, NULL, NULL, NULL, '8334c554c7276f59674810b9', 1798617424853572, 1798617424853572, 1798617424940808, NULL, NULL, NULL, NULL, '"42"', NULL, true, 'ada', '{"tenant":"acme"}', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/original', 'since-1.1', 'original', 'nap', 1, 'Suspended', NULL, NULL, 0, 1798617424951788, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, true, NULL, '[["nap","sleep",[],1798703824956480,null]]', 1798703824956480, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424951788, NULL, NULL, NULL, '6b86b273ff34fce19d6b804e', 1798617424951788, 1798617424951788, 1798617424958253, NULL, NULL, NULL, NULL, '1', NULL, NULL, NULL, '{"tenant":"acme"}', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/export-a', 'since-1.1', 'export-a', 'export', 1, 'Executing', NULL, NULL, 0, 1798617425067985, '01a2c5f3-e38b-71a0-84d0-096f3205ad24', NULL, 1, 0, 0, 0, 0, 0, 2, 0, false, false, true, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, '8143982aa1e5f08b1e0b6863f8e6ba69', NULL, NULL, 1798617425067985, NULL, NULL, NULL, 'ac8d8342bbb2362d13f0a559', 1798617425067985, 1798617425067985, 1798617425067985, NULL, NULL, NULL, NULL, '"a"', NULL, NULL, NULL, '{"tenant":"acme"}', NULL, '3f32efea9e7f933ee3e0053783503f32', 1798617425067985, '["e87ca527",["8143982aa1e5f08b1e0b6863f8e6ba69","c4ee5c41245587eed427a5aa01afe9f7"],[]]', NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/fork', 'since-1.1', 'fork', 'nap', 1, 'Suspended', NULL, NULL, 0, 1798617424967907, NULL, NULL, 2, 0, 0, 0, 0, 0, 4, 0, false, false, true, true, NULL, '[["nap","sleep",[],1798790224978181,null]]', 1798790224978181, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424967907, NULL, NULL, NULL, '1e05fc67484c5fc0346fbefcc8248f16', 1798617424967907, 1798617424967907, 1798617424979726, NULL, NULL, NULL, NULL, '2', 'original', NULL, NULL, '{"tenant":"acme"}', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/debounced-3', 'since-1.1', 'debounced-3', 'nap', 1, 'Pending', 'delay', NULL, 0, 1798617424996087, NULL, NULL, 0, 0, 0, 0, 0, 0, 2, 0, false, false, true, false, NULL, NULL, 1798621024996087, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424996087, NULL, NULL, NULL, '4e07408562bedb8b60ce05c1', 1798617424991881, NULL, 1798617424996087, NULL, NULL, NULL, NULL, '0', NULL, NULL, 'document', '{"tenant":"acme"}', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/job', 'since-1.1', 'job', 'racing', 1, 'Paused', NULL, NULL, 0, 1798617424999687, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617424999687, NULL, NULL, NULL, '74234e98afe7498fb5daf1f3', 1798617424999687, 1798617424999687, 1798617425028378, NULL, NULL, NULL, NULL, 'null', NULL, NULL, NULL, '{"tenant":"acme"}', NULL, NULL, NULL, NULL, 'root', NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/b1d4cc98bdf5eff8dba23d24abd99c53', 'since-1.1', 'b1d4cc98bdf5eff8dba23d24abd99c53', 'nap', 1, 'Paused', NULL, NULL, 0, 1798617425002653, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, true, NULL, NULL, 1801209425012578, NULL, 'since-1.1/job', 0, 'race:64c0cd77d14e314346b47acf2126a02e', 0, NULL, NULL, true, false, NULL, NULL, NULL, 1798617425002653, NULL, NULL, NULL, NULL, 1798617425002653, 1798617425002653, 1798617425035702, NULL, NULL, NULL, NULL, '30', NULL, NULL, NULL, '{"tenant":"acme"}', NULL, NULL, NULL, NULL, 'member', NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/7ce0f40d2fe81aab84b7e5f2f71478a3', 'since-1.1', '7ce0f40d2fe81aab84b7e5f2f71478a3', 'nap', 1, 'Paused', NULL, NULL, 0, 1798617425002654, NULL, NULL, 1, 0, 0, 0, 0, 0, 4, 0, false, false, true, true, NULL, NULL, 1798703825015873, NULL, 'since-1.1/job', 0, 'race:64c0cd77d14e314346b47acf2126a02e', 1, NULL, NULL, true, false, NULL, NULL, NULL, 1798617425002654, NULL, NULL, NULL, NULL, 1798617425002654, 1798617425002653, 1798617425035702, NULL, NULL, NULL, NULL, '1', NULL, NULL, NULL, '{"tenant":"acme"}', NULL, NULL, NULL, NULL, 'member', NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/export-b', 'since-1.1', 'export-b', 'export', 1, 'Pending', 'concurrency', 'c4ee5c41245587eed427a5aa01afe9f7', 0, 576460752303489024, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, '2f2ab33701b924d5638d19abcc7ae09f', NULL, NULL, 1798617425086359, NULL, NULL, NULL, 'c100f95c1913f9c72fc1f4ef', 1798617425086359, NULL, 1798617425086359, NULL, NULL, NULL, NULL, '"b"', NULL, NULL, NULL, '{"tenant":"acme"}', NULL, '2dd998389ef24f7fddad1db984960a04', 1798617425086359, '["e87ca527",["2f2ab33701b924d5638d19abcc7ae09f","c4ee5c41245587eed427a5aa01afe9f7"],[]]', NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/held', 'since-1.1', 'held', 'changed', 1, 'Pending', NULL, 'since-1.1/ready/1/changed', 0, 1154720122031958480, NULL, NULL, 2, 0, 0, 0, 0, 0, 7, 1, true, false, true, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617425094243, NULL, NULL, NULL, '74234e98afe7498fb5daf1f3', 1798617425094243, 1798617425094243, 1798617425116510, NULL, NULL, NULL, NULL, 'null', NULL, NULL, NULL, '{"tenant":"acme"}', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/broken', 'since-1.1', 'broken', 'broken', 1, 'Faulted', NULL, NULL, 0, 1798617425128992, NULL, NULL, 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617425128992, NULL, NULL, NULL, '74234e98afe7498fb5daf1f3', 1798617425128992, 1798617425128992, 1798617425132032, 1798617425132032, NULL, '{"type":"PermanentError","message":"out of stock","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/since_1_1.py\", line 66, in broken\n    raise PermanentError(\"out of stock\")\nquiesce.model.errors.PermanentError: out of stock\n","calls":[]}', NULL, 'null', NULL, NULL, NULL, '{"tenant":"acme"}', 'alert', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('since-1.1/fault:broken:125f0dc789f49370', 'since-1.1', 'fault:broken:125f0dc789f49370', 'alert', 1, 'Suspended', NULL, NULL, 0, 1798617425132032, NULL, 'on_fault', 1, 0, 0, 0, 0, 0, 3, 0, false, false, true, true, NULL, '[["later","sleep",[],1798621025138934,null]]', 1798621025138934, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617425132032, NULL, NULL, NULL, NULL, 1798617425132032, 1798617425132032, 1798617425140584, NULL, NULL, NULL, NULL, '{"id":"broken","workflow":"broken","version":1,"status":"Faulted","error":{"type":"PermanentError","message":"out of stock","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/since_1_1.py\", line 66, in broken\n    raise PermanentError(\"out of stock\")\nquiesce.model.errors.PermanentError: out of stock\n"},"parentId":null,"key":null,"node":null,"source":null,"priority":0,"executions":1,"interruptions":0,"waitingFor":[],"heldBy":null,"compensating":false,"progress":null,"firing":null,"createdAt":"2026-12-30T07:57:05.128992Z","updatedAt":"2026-12-30T07:57:05.132032Z","finishedAt":"2026-12-30T07:57:05.132032Z","labels":{},"forkedFrom":null,"input":null,"result":null,"children":{}}', NULL, NULL, NULL, '{"tenant":"acme"}', '', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/compensating', 'default', 'compensating', 'saga', 1, 'Executing', NULL, NULL, 0, 1798617425152876, '01a2c5f3-e355-752e-9765-b36c4f301fdd', NULL, 2, 0, 0, 0, 0, 0, 4, 0, false, false, true, true, 'Faulted', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617425152876, NULL, NULL, NULL, '74234e98afe7498fb5daf1f3', 1798617425152876, 1798617425152876, 1798617425161958, NULL, NULL, '{"type":"PermanentError","message":"out of stock","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 67, in saga\n    raise PermanentError(\"out of stock\")\nquiesce.model.errors.PermanentError: out of stock\n","calls":[]}', NULL, 'null', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_instances VALUES ('default/pending', 'default', 'pending', 'ship', 0, 'Pending', NULL, 'default/ready/0/ship', 0, 1798617425209027, NULL, NULL, 0, 0, 0, 0, 0, 0, 1, 0, false, false, true, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, 1798617425209027, NULL, NULL, NULL, '24105546e4824327e6c3769d', 1798617425209027, NULL, 1798617425209027, NULL, NULL, NULL, NULL, '"end"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_keys VALUES ('017dac9d9ee779c07716d56a0949c9e1', 1048576, 1048576, 'since-1.1/chat', 1798617424853572, 'since-1.1', 'ada', NULL, NULL);
INSERT INTO public.quiesce_keys VALUES ('a6fe6fd04f1b6ccc7ba8479e901a127c', 1048576, 1048576, 'since-1.1/debounced-3', 1798617424991881, 'since-1.1', 'document', 1798621024996087, 1798617424991881);
INSERT INTO public.quiesce_labels VALUES ('since-1.1/chat', 1798617424853572, 'customer', '42', 'since-1.1', true);
INSERT INTO public.quiesce_log VALUES ('default/finished', 1, 'WorkflowSubmitted', 1798617424258992, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/finished', 2, 'ExecutionStarted', 1798617424258992, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/finished', 3, 'WorkflowFinished', 1798617424320343, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('default/faulted', 1, 'WorkflowSubmitted', 1798617424328964, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/faulted', 2, 'ExecutionStarted', 1798617424328964, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/faulted', 3, 'StepFailed', 1798617424335637, 1, '{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":false}');
INSERT INTO public.quiesce_log VALUES ('default/faulted', 4, 'WorkflowFaulted', 1798617424341604, 1, '{"errorType":"StepFailed","message":"step ''call'' failed with ConnectionError: closed"}');
INSERT INTO public.quiesce_log VALUES ('default/sleeping', 1, 'WorkflowSubmitted', 1798617424357604, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/sleeping', 2, 'ExecutionStarted', 1798617424357604, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/sleeping', 3, 'WorkflowSuspended', 1798617424363689, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('default/retrying', 1, 'WorkflowSubmitted', 1798617424373581, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/retrying', 2, 'ExecutionStarted', 1798617424373581, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/retrying', 3, 'StepFailed', 1798617424381569, 1, '{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":true}');
INSERT INTO public.quiesce_log VALUES ('default/retrying', 4, 'WorkflowSuspended', 1798617424382975, 1, '{"waitingFor":["call"]}');
INSERT INTO public.quiesce_log VALUES ('default/cancelled', 1, 'WorkflowSubmitted', 1798617424391185, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/cancelled', 2, 'ExecutionStarted', 1798617424391185, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/cancelled', 3, 'WorkflowSuspended', 1798617424400243, 1, '{"waitingFor":["first"]}');
INSERT INTO public.quiesce_log VALUES ('default/cancelled', 4, 'WorkflowCancelled', 1798617424411516, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('default/waiting', 1, 'WorkflowSubmitted', 1798617424421867, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/waiting', 2, 'ExecutionStarted', 1798617424421867, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/waiting', 3, 'WorkflowSuspended', 1798617424429217, 1, '{"waitingFor":["first"]}');
INSERT INTO public.quiesce_log VALUES ('default/waiting', 4, 'SignalReceived', 1798617424437800, 1, '{"name":"second","source":null,"buffered":false}');
INSERT INTO public.quiesce_log VALUES ('default/paused', 1, 'WorkflowSubmitted', 1798617424441601, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/paused', 2, 'ExecutionStarted', 1798617424441601, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/paused', 3, 'WorkflowSuspended', 1798617424449071, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('default/paused', 4, 'WorkflowPaused', 1798617424460372, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('default/family', 1, 'WorkflowSubmitted', 1798617424478971, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/family', 2, 'ExecutionStarted', 1798617424478971, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/76f60568dcffb6bd200084724896d42d', 1, 'WorkflowSubmitted', 1798617424481102, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/58a86cda24b9b2245d8b7ece1bae8ca1', 1, 'WorkflowSubmitted', 1798617424481102, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/limited-0', 1, 'WorkflowSubmitted', 1798617424481102, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/76f60568dcffb6bd200084724896d42d', 2, 'ExecutionStarted', 1798617424481102, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/limited-0', 2, 'ExecutionStarted', 1798617424481102, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/limited-1', 1, 'WorkflowSubmitted', 1798617424504379, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/limited-2', 1, 'WorkflowSubmitted', 1798617424509987, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/limited-0', 3, 'WorkflowSuspended', 1798617424509987, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('default/family', 3, 'WorkflowSuspended', 1798617424509987, 1, '{"waitingFor":["stages"]}');
INSERT INTO public.quiesce_log VALUES ('default/schedule:sync:f6cad37b', 1, 'WorkflowSubmitted', 1798617424528431, 0, '{"source":"scheduling.cron"}');
INSERT INTO public.quiesce_log VALUES ('default/schedule:sync:f6cad37b', 2, 'ScheduleFired', 1798617424528431, 0, '{"id":"01a2c5f3-e292-70de-9148-2b458149e86d","schedule":"sync","scheduledAt":"2026-12-30T07:57:04.528431Z","manual":true}');
INSERT INTO public.quiesce_log VALUES ('default/schedule:sync:f6cad37b', 3, 'ExecutionStarted', 1798617424528431, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/interrupted', 1, 'WorkflowSubmitted', 1798617424537174, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/interrupted', 2, 'ExecutionStarted', 1798617424537174, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/76f60568dcffb6bd200084724896d42d', 3, 'StepFailed', 1798617424539003, 1, '{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":false}');
INSERT INTO public.quiesce_log VALUES ('default/schedule:sync:f6cad37b', 4, 'FiringFinished', 1798617424541309, 1, '{"firingId":"01a2c5f3-e292-70de-9148-2b458149e86d","status":"Finished"}');
INSERT INTO public.quiesce_log VALUES ('default/76f60568dcffb6bd200084724896d42d', 4, 'WorkflowFaulted', 1798617424547049, 1, '{"errorType":"StepFailed","message":"step ''call'' failed with ConnectionError: closed"}');
INSERT INTO public.quiesce_log VALUES ('default/58a86cda24b9b2245d8b7ece1bae8ca1', 2, 'WorkflowUnreachable', 1798617424547049, 0, '{}');
INSERT INTO public.quiesce_log VALUES ('default/family', 4, 'WorkflowWoken', 1798617424547049, 1, '{"cause":"children"}');
INSERT INTO public.quiesce_log VALUES ('default/family', 5, 'ExecutionStarted', 1798617424547049, 2, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/76ffd2b308e711c73352e2e4721091f6', 1, 'WorkflowSubmitted', 1798617424562042, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/0cdfa87adf379fe29fdd1762cd3f5557', 1, 'WorkflowSubmitted', 1798617424562042, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/ac1d2b32705a1f73e96d1f4c2b0f9ce2', 1, 'WorkflowSubmitted', 1798617424562042, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/76ffd2b308e711c73352e2e4721091f6', 2, 'ExecutionStarted', 1798617424562042, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/family', 6, 'WorkflowSuspended', 1798617424570115, 2, '{"waitingFor":["parcels"]}');
INSERT INTO public.quiesce_log VALUES ('default/76ffd2b308e711c73352e2e4721091f6', 3, 'WorkflowFinished', 1798617424573787, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('default/0cdfa87adf379fe29fdd1762cd3f5557', 2, 'ExecutionStarted', 1798617424573787, 1, '{"node":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc"}');
INSERT INTO public.quiesce_log VALUES ('default/0cdfa87adf379fe29fdd1762cd3f5557', 3, 'WorkflowSuspended', 1798617424584857, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('default/interrupted', 3, 'WorkflowInterrupted', 1798617424688947, 1, '{"interruptedAt":"2026-12-30T07:57:04.688947Z","reason":"DeadlineBreach","generationId":"01a2c5f3-e14c-77c6-86dd-7b5568bed2fc","lastActivityId":"gate","lastActivityNodeId":"ship/gate","ingressSourceName":null,"burstDuration":0.149598}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/chat', 1, 'WorkflowSubmitted', 1798617424853572, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/chat', 2, 'ExecutionStarted', 1798617424853572, 1, '{"node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/chat', 3, 'SignalReceived', 1798617424870372, 1, '{"name":"message","source":null,"buffered":false}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/chat', 4, 'SignalReceived', 1798617424940808, 1, '{"name":"message","source":null,"buffered":false}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/original', 1, 'WorkflowSubmitted', 1798617424951788, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/original', 2, 'ExecutionStarted', 1798617424951788, 1, '{"node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/original', 3, 'WorkflowSuspended', 1798617424958253, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/fork', 1, 'WorkflowSubmitted', 1798617424967907, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/fork', 2, 'WorkflowForked', 1798617424967907, 1, '{"forkedFrom":"original","fromStep":"nap"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/fork', 3, 'ExecutionStarted', 1798617424967907, 2, '{"node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/fork', 4, 'WorkflowSuspended', 1798617424979726, 2, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/debounced-3', 1, 'WorkflowSubmitted', 1798617424991881, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/debounced-3', 2, 'SubmissionDebounced', 1798617424996087, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/job', 1, 'WorkflowSubmitted', 1798617424999687, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/job', 2, 'ExecutionStarted', 1798617424999687, 1, '{"node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/b1d4cc98bdf5eff8dba23d24abd99c53', 1, 'WorkflowSubmitted', 1798617425002653, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/7ce0f40d2fe81aab84b7e5f2f71478a3', 1, 'WorkflowSubmitted', 1798617425002653, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/b1d4cc98bdf5eff8dba23d24abd99c53', 2, 'ExecutionStarted', 1798617425002653, 1, '{"node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/7ce0f40d2fe81aab84b7e5f2f71478a3', 2, 'ExecutionStarted', 1798617425002653, 1, '{"node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/job', 3, 'WorkflowSuspended', 1798617425012578, 1, '{"waitingFor":["race"]}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/b1d4cc98bdf5eff8dba23d24abd99c53', 3, 'WorkflowSuspended', 1798617425017100, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/7ce0f40d2fe81aab84b7e5f2f71478a3', 3, 'WorkflowSuspended', 1798617425019396, 1, '{"waitingFor":["nap"]}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/job', 4, 'WorkflowPaused', 1798617425028378, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/b1d4cc98bdf5eff8dba23d24abd99c53', 4, 'WorkflowPaused', 1798617425035702, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/7ce0f40d2fe81aab84b7e5f2f71478a3', 4, 'WorkflowPaused', 1798617425035702, 1, '{}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/throttled', 1, 'WorkflowSubmitted', 1798617425049856, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/throttled', 2, 'ExecutionStarted', 1798617425049856, 1, '{"node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/throttled', 3, 'WorkflowSuspended', 1798617425063198, 1, '{"waitingFor":["call-1"]}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/export-a', 1, 'WorkflowSubmitted', 1798617425067985, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/export-a', 2, 'ExecutionStarted', 1798617425067985, 1, '{"node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/export-b', 1, 'WorkflowSubmitted', 1798617425086359, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/held', 1, 'WorkflowSubmitted', 1798617425094243, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/held', 2, 'ExecutionStarted', 1798617425094243, 1, '{"node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/held', 3, 'WorkflowSuspended', 1798617425099533, 1, '{"waitingFor":["go"]}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/held', 4, 'SignalReceived', 1798617425111504, 1, '{"name":"go","source":null,"buffered":false}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/held', 5, 'WorkflowWoken', 1798617425111504, 1, '{"cause":"signal"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/held', 6, 'ExecutionStarted', 1798617425111504, 2, '{"node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/held', 7, 'CodeMismatch', 1798617425116510, 2, '{"name":"count","node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24","errorType":"InvalidValue","message":"the result of step ''count'' does not fit its type: Input should be a valid array","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/execution/steps/attempts.py\", line 54, in recorded_result\n    return step.codec.decode(text, step.result_label)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/codec/codec.py\", line 250, in decode\n    raise InvalidValue(f\"{what} does not fit its type: {describe_problems(error)}\") from None\nquiesce.model.errors.InvalidValue: the result of step ''count'' does not fit its type: Input should be a valid array\n"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/broken', 1, 'WorkflowSubmitted', 1798617425128992, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/broken', 2, 'ExecutionStarted', 1798617425128992, 1, '{"node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/broken', 3, 'WorkflowFaulted', 1798617425132032, 1, '{"errorType":"PermanentError","message":"out of stock","handlerId":"fault:broken:125f0dc789f49370"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/fault:broken:125f0dc789f49370', 1, 'WorkflowSubmitted', 1798617425132032, 0, '{"source":"on_fault"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/fault:broken:125f0dc789f49370', 2, 'ExecutionStarted', 1798617425132032, 1, '{"node":"01a2c5f3-e38b-71a0-84d0-096f3205ad24"}');
INSERT INTO public.quiesce_log VALUES ('since-1.1/fault:broken:125f0dc789f49370', 3, 'WorkflowSuspended', 1798617425140584, 1, '{"waitingFor":["later"]}');
INSERT INTO public.quiesce_log VALUES ('default/compensating', 1, 'WorkflowSubmitted', 1798617425152876, 0, '{"source":null}');
INSERT INTO public.quiesce_log VALUES ('default/compensating', 2, 'ExecutionStarted', 1798617425152876, 1, '{"node":"01a2c5f3-e355-752e-9765-b36c4f301fdd"}');
INSERT INTO public.quiesce_log VALUES ('default/compensating', 3, 'CompensationStarted', 1798617425161958, 1, '{"then":"Faulted"}');
INSERT INTO public.quiesce_log VALUES ('default/compensating', 4, 'ExecutionStarted', 1798617425161958, 2, '{"node":"01a2c5f3-e355-752e-9765-b36c4f301fdd"}');
INSERT INTO public.quiesce_log VALUES ('default/pending', 1, 'WorkflowSubmitted', 1798617425209027, 0, '{"source":null}');
INSERT INTO public.quiesce_mismatches VALUES ('since-1.1/held', 0, 'since-1.1', 1798617425116510, 2, '["01a2c5f3-e38b-71a0-84d0-096f3205ad24"]', NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_nodes VALUES ('01a2c5f3-e38b-71a0-84d0-096f3205ad24', 'since-1.1', 'node', 29237, 1798617424800587, 2000000, '[["chat",1],["nap",1],["racing",1],["throttled",1],["export",1],["changed",1],["alert",1],["broken",1]]', '{}', 1798617424851305, 'None', 0, 0, '[{"name":"internal.orphaned-executions","lastRunAt":null,"lastError":null},{"name":"internal.stray-executions","lastRunAt":null,"lastError":null},{"name":"internal.ended-keys","lastRunAt":null,"lastError":null},{"name":"internal.abandoned-locks","lastRunAt":null,"lastError":null},{"name":"internal.won-races","lastRunAt":null,"lastError":null},{"name":"internal.job-changes","lastRunAt":null,"lastError":null},{"name":"internal.retention","lastRunAt":null,"lastError":null},{"name":"internal.zero-retention","lastRunAt":null,"lastError":null}]', false, NULL, NULL, 0, 100, '[]');
INSERT INTO public.quiesce_nodes VALUES ('01a2c5f3-e355-752e-9765-b36c4f301fdd', 'default', 'node', 29237, 1798617424734139, 2000000, '[["ship",1],["saga",1],["family",1],["limited",1],["sync",1]]', '{"sync":"36c9eb6093c1d9ca85ea24a7ef881724"}', 1798617425188208, 'AdministrativePause', 1, 2, '[{"name":"internal.orphaned-executions","lastRunAt":"2026-12-30T07:57:05.014702Z","lastError":null},{"name":"internal.stray-executions","lastRunAt":"2026-12-30T07:57:04.796211Z","lastError":null},{"name":"internal.ended-keys","lastRunAt":"2026-12-30T07:57:05.005077Z","lastError":null},{"name":"internal.abandoned-locks","lastRunAt":null,"lastError":null},{"name":"internal.won-races","lastRunAt":null,"lastError":null},{"name":"internal.job-changes","lastRunAt":"2026-12-30T07:57:05.002963Z","lastError":null},{"name":"internal.retention","lastRunAt":null,"lastError":null},{"name":"internal.zero-retention","lastRunAt":"2026-12-30T07:57:04.757166Z","lastError":null}]', false, NULL, NULL, 0, 100, '[{"instanceId":"compensating","workflow":"saga","step":"refund","startedAt":"2026-12-30T07:57:05.161958Z","source":null}]');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424258992, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424328964, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424357604, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424373581, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424391185, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424421867, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424437800, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424441601, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424478971, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424481104, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424504379, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424509987, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424528431, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424537174, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424547049, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424562044, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424573787, '01a2c5f3-e14f-726a-b2c0-078520a9ecb0');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617424734139, '01a2c5f3-e356-7460-95ba-c8918b6c3215');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617424870372, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617424940808, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617424951788, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617424967907, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617424991881, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617424996087, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617424999687, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617425002654, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617425049856, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617425052898, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617425059823, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617425067985, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617425086359, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617425094243, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617425111504, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617425116510, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617425128992, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('since-1.1', 1798617425132032, '01a2c5f3-e38e-7717-90e3-ec79f085e1cc');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617425152876, '01a2c5f3-e356-7460-95ba-c8918b6c3215');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617425179051, '01a2c5f3-e356-7460-95ba-c8918b6c3215');
INSERT INTO public.quiesce_positions VALUES ('default', 1798617425209027, '01a2c5f3-e356-7460-95ba-c8918b6c3215');
INSERT INTO public.quiesce_rates VALUES ('258c8dd33ef303db01d441e5a4b3b351', 'default', 1798621024481102, 1798621024481102, '{"entries":[[1798617424481102,1]],"partner":null}');
INSERT INTO public.quiesce_rates VALUES ('2f2ab33701b924d5638d19abcc7ae09f', 'since-1.1', 1798617430086359, 1798617425086359, '{"entries":[],"partner":null,"lead":"since-1.1/export-b","signature":"e87ca527"}');
INSERT INTO public.quiesce_rates VALUES ('c4ee5c41245587eed427a5aa01afe9f7', 'since-1.1', 1798617430086359, 1798617425086359, '{"entries":[],"partner":"","signature":"e87ca527"}');
INSERT INTO public.quiesce_receipts VALUES ('01a2c5f3-e38e-7717-90e3-ec7834196572', 44, 1798617425145529);
INSERT INTO public.quiesce_receipts VALUES ('01a2c5f3-e356-7460-95ba-c8906ced7cda', 10, 1798617425208305);
INSERT INTO public.quiesce_receipts VALUES ('01a2c5f3-e2c6-7466-b831-dc86fbe6893b', 57, 1798617424700878);
INSERT INTO public.quiesce_schedules VALUES ('default', 'sync', 'sync', '@daily UTC', 'permanent', 'latest', '36c9eb6093c1d9ca85ea24a7ef881724', false, 1798617424217934, 1798675200000000, 1798617424528431, 'schedule:sync:f6cad37b', '{"version":1,"input":"null","keepSteps":false,"maxOutstanding":null}', NULL, 'default/schedule:sync:f6cad37b', NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_scopes VALUES ('default', 2, 1798617425179051, 'a stored pause', 'program', true, false, false, NULL, '["ship"]', '{}', NULL, NULL);
INSERT INTO public.quiesce_signals VALUES ('default/waiting', 'key:once', 'default', 'second', 1798617424437800, NULL, NULL, 1798617424437800, NULL, 'null', 1798617424437800, NULL, NULL);
INSERT INTO public.quiesce_signals VALUES ('since-1.1/chat', 'key:once', 'since-1.1', 'message', 1798617424870372, NULL, NULL, 1798617424883313, 1798617424883313, NULL, 1798617424870372, NULL, 'cabab44b924f9ecc96d063eb21d9cf1c');
INSERT INTO public.quiesce_signals VALUES ('since-1.1/chat', 'id:01a2c5f3-e42e-7069-8c89-51131a04e5e4', 'since-1.1', 'message', 1798617424940808, NULL, NULL, 1798617424940808, NULL, '"bye"', 1798617424940808, true, NULL);
INSERT INTO public.quiesce_signals VALUES ('since-1.1/held', 'id:01a2c5f3-e4d7-7714-8c7a-858952d04d09', 'since-1.1', 'go', 1798617425111504, NULL, NULL, 1798617425111504, NULL, 'null', 1798617425111504, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/finished', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798617424273985, 1798617424275131, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/finished', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798617424289713, 1798617424296135, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/faulted', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798617424330322, 1798617424330805, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/faulted', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798617424331575, 1798617424332790, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/faulted', 'call', 'step', 'Failed', 1, 1, NULL, 1798617424333474, 1798617424335184, 0, '{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}', NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/sleeping', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798617424359005, 1798617424359480, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/sleeping', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798617424360341, 1798617424361435, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/sleeping', 'nap', 'sleep', 'Waiting', 0, 1, 1798703824362469, 1798617424362063, 1798617424362097, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/retrying', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798617424375288, 1798617424375810, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/retrying', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798617424376860, 1798617424378645, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/retrying', 'call', 'step', 'Retrying', 1, 1, 1798621024381569, 1798617424379398, 1798617424381070, 0, '{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}', NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/cancelled', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798617424392819, 1798617424393528, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/cancelled', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798617424395854, 1798617424397590, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/cancelled', 'first', 'wait', 'Waiting', 0, 1, NULL, 1798617424398309, 1798617424398346, 9, NULL, '["first"]', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/waiting', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798617424423104, 1798617424423969, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/waiting', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798617424425203, 1798617424426735, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/waiting', 'first', 'wait', 'Waiting', 0, 1, NULL, 1798617424427465, 1798617424427498, 9, NULL, '["first"]', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/paused', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798617424443029, 1798617424443601, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/paused', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798617424444471, 1798617424446372, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/paused', 'nap', 'sleep', 'Waiting', 0, 1, 1798703824447702, 1798617424447143, 1798617424447190, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/limited-0', 'nap', 'sleep', 'Waiting', 0, 1, 1798703824504379, 1798617424503243, 1798617424503294, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/76f60568dcffb6bd200084724896d42d', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798617424503158, 1798617424504155, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/76f60568dcffb6bd200084724896d42d', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798617424509153, 1798617424526310, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/76f60568dcffb6bd200084724896d42d', 'call', 'step', 'Failed', 1, 1, NULL, 1798617424536259, 1798617424538406, 0, '{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}', NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/interrupted', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798617424538826, 1798617424539383, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/family', 'stages', 'children', 'Failed', 0, 2, NULL, 1798617424480467, 1798617424555413, 303, '{"type":"ChildFailed","message":"76f60568dcffb6bd200084724896d42d is Faulted","traceback":null,"calls":[]}', '{"family":"9f55e74cf2dd0f6ea35d5a848b9d203c","count":2,"failures":{"0":["76f60568dcffb6bd200084724896d42d","Faulted","StepFailed","step ''call'' failed with ConnectionError: closed"],"1":["58a86cda24b9b2245d8b7ece1bae8ca1","Unreachable","Unreachable","the instance is Unreachable"]},"results":[null,null]}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/interrupted', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798617424545103, 1798617424555831, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/family', 'parcels', 'children', 'Waiting', 0, 2, NULL, 1798617424560701, 1798617424560720, 45, NULL, '{"family":"66b81f747601c72b63d6f0dc3ca454b4"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/76ffd2b308e711c73352e2e4721091f6', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798617424564198, 1798617424564908, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/76ffd2b308e711c73352e2e4721091f6', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798617424567305, 1798617424572369, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/0cdfa87adf379fe29fdd1762cd3f5557', 'pack', 'step', 'Succeeded', 1, 1, NULL, 1798617424577290, 1798617424577962, 97, NULL, '{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/0cdfa87adf379fe29fdd1762cd3f5557', 'remember-key', 'step', 'Succeeded', 1, 1, NULL, 1798617424579018, 1798617424581821, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/0cdfa87adf379fe29fdd1762cd3f5557', 'nap', 'sleep', 'Waiting', 0, 1, 1798703824583788, 1798617424582509, 1798617424582545, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/fork', 'nap', 'sleep', 'Waiting', 0, 2, 1798790224978181, 1798617424977558, 1798617424977601, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/chat', 'first', 'wait', 'Succeeded', 0, 1, NULL, 1798617424860678, 1798617424882488, 33, NULL, '{"name":"message","payload":"hi"}', NULL, 'accepted', NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/original', 'before', 'step', 'Succeeded', 1, 1, NULL, 1798617424953401, 1798617424954154, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/original', 'nap', 'sleep', 'Waiting', 0, 1, 1798703824956480, 1798617424955866, 1798617424955912, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/fork', 'before', 'step', 'Succeeded', 1, 1, NULL, 1798617424953401, 1798617424954154, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/job', 'race', 'children', 'Waiting', 0, 1, NULL, 1798617425000943, 1798617425000956, 50, NULL, '{"family":"race:64c0cd77d14e314346b47acf2126a02e"}', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/b1d4cc98bdf5eff8dba23d24abd99c53', 'before', 'step', 'Succeeded', 1, 1, NULL, 1798617425006988, 1798617425007549, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/7ce0f40d2fe81aab84b7e5f2f71478a3', 'before', 'step', 'Succeeded', 1, 1, NULL, 1798617425007078, 1798617425007803, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/b1d4cc98bdf5eff8dba23d24abd99c53', 'nap', 'sleep', 'Waiting', 0, 1, 1801209425012578, 1798617425010578, 1798617425010626, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/7ce0f40d2fe81aab84b7e5f2f71478a3', 'nap', 'sleep', 'Waiting', 0, 1, 1798703825015873, 1798617425012148, 1798617425012181, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/throttled', 'call-0', 'step', 'Succeeded', 1, 1, NULL, 1798617425056636, 1798617425056918, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/held', 'count', 'step', 'Succeeded', 1, 1, NULL, 1798617425095682, 1798617425096164, 1, NULL, '3', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/held', 'go', 'wait', 'Waiting', 0, 1, NULL, 1798617425097001, 1798617425097043, 6, NULL, '["go"]', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('since-1.1/fault:broken:125f0dc789f49370', 'later', 'sleep', 'Waiting', 0, 1, 1798621025138934, 1798617425138284, 1798617425138323, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/compensating', 'charge', 'step', 'Succeeded', 1, 1, NULL, 1798617425156214, 1798617425156975, 4, NULL, 'null', NULL, NULL, NULL);
INSERT INTO public.quiesce_steps VALUES ('default/compensating', 'refund', 'compensation', 'Armed', 0, 1, NULL, 1798617425159104, 1798617425159104, 1, NULL, '1', 'charge', NULL, NULL);
INSERT INTO public.quiesce_stops VALUES ('01a2c5f3-e14c-77c6-86dd-7b5568bed2fc', 1798617424537174, 'default/interrupted', 'default', 1798617424688947);
INSERT INTO public.quiesce_stored_schedules VALUES ('since-1.1', 'stored', 'nap', '0 9 1 1 * Asia/Tokyo', 'occurrence', 'latest', '3ff78b15f15230f06bf16485aeca3ab7', false, 1798617425145882, 1798761600000000, NULL, NULL, '{"version":0,"input":"0","keepSteps":false,"maxOutstanding":null,"carried":"{\"tenant\":\"acme\"}"}', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.quiesce_stream_attempts VALUES ('since-1.1/chat', 0, 'answer', 'tokens', 1, NULL);
INSERT INTO public.quiesce_stream_chunks VALUES ('since-1.1/chat', 'tokens', 2, 'answer', 2, 13, NULL, '"hello"
"void"');
INSERT INTO public.quiesce_streams VALUES ('since-1.1/chat', 'tokens', 2, 2, 13, 13, 1);
INSERT INTO public.quiesce_throttle_waiters VALUES ('bca0459338d82dc1d6b99e38c5478e5b', '73c07650a2ded92cd69689de6e160b65', 1798617425059823, 'since-1.1/throttled', 'call-1', '1798617425049856/0/', NULL, NULL, 1, 3600000000);
INSERT INTO public.quiesce_throttles VALUES ('since-1.1', 'crm', 1798621025057488, NULL, '[0,3600000000,1798617425052898,[[1798617425057488,1]],{"73c07650a2ded92cd69689de6e160b65":["throttled",1]},{},[]]');
INSERT INTO public.quiesce_ticks VALUES ('default', 'internal.abandoned-locks', 1798617420000000);
INSERT INTO public.quiesce_ticks VALUES ('default', 'internal.won-races', 1798617420000000);
INSERT INTO public.quiesce_ticks VALUES ('default', 'internal.retention', 1798617420000000);
INSERT INTO public.quiesce_ticks VALUES ('since-1.1', 'internal.abandoned-locks', 1798617420000000);
INSERT INTO public.quiesce_ticks VALUES ('since-1.1', 'internal.won-races', 1798617420000000);
INSERT INTO public.quiesce_ticks VALUES ('since-1.1', 'internal.retention', 1798617420000000);
INSERT INTO public.quiesce_variables VALUES ('default/finished', 'key', 1798617424293097, '"1a5a8fddd745c42ae8a1f6f68d27f3d4"');
INSERT INTO public.quiesce_variables VALUES ('default/faulted', 'key', 1798617424332213, '"b70e39a6799bdc405d4afea41cb023c2"');
INSERT INTO public.quiesce_variables VALUES ('default/sleeping', 'key', 1798617424360930, '"010299e76403b56ad2b19a9f1d1c9144"');
INSERT INTO public.quiesce_variables VALUES ('default/retrying', 'key', 1798617424377924, '"343843e97b2465417eeb0913bdf1d710"');
INSERT INTO public.quiesce_variables VALUES ('default/cancelled', 'key', 1798617424396979, '"e149172df531202cb14278bbf3553edb"');
INSERT INTO public.quiesce_variables VALUES ('default/waiting', 'key', 1798617424425951, '"4e88f17447481d7408e2f71b066954fd"');
INSERT INTO public.quiesce_variables VALUES ('default/paused', 'key', 1798617424445535, '"4ea8868e370e9c18ba32215f42af6f75"');
INSERT INTO public.quiesce_variables VALUES ('default/76f60568dcffb6bd200084724896d42d', 'key', 1798617424525288, '"a6147280b747ad667c5f5db58e8f5030"');
INSERT INTO public.quiesce_variables VALUES ('default/schedule:sync:f6cad37b', 'watermark', 1798617424537174, '1');
INSERT INTO public.quiesce_variables VALUES ('default/interrupted', 'key', 1798617424554406, '"869e6b0c0178c5d6257b27bfc9aa769d"');
INSERT INTO public.quiesce_variables VALUES ('default/76ffd2b308e711c73352e2e4721091f6', 'key', 1798617424571721, '"3e20c552335501f4e1ced45c47d5889e"');
INSERT INTO public.quiesce_variables VALUES ('default/0cdfa87adf379fe29fdd1762cd3f5557', 'key', 1798617424581047, '"5cc692a2c3bb277291bbb3e61bd31958"');
INSERT INTO public.quiesce_workflows VALUES ('default', 'family', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('default', 'limited', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('default', 'saga', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('default', 'ship', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('default', 'sync', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('since-1.1', 'alert', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('since-1.1', 'broken', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('since-1.1', 'changed', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('since-1.1', 'chat', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('since-1.1', 'export', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('since-1.1', 'nap', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('since-1.1', 'racing', NULL, NULL);
INSERT INTO public.quiesce_workflows VALUES ('since-1.1', 'throttled', NULL, NULL);
ALTER TABLE ONLY public.quiesce_actions
    ADD CONSTRAINT quiesce_actions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.quiesce_alembic_version
    ADD CONSTRAINT quiesce_alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.quiesce_aliases
    ADD CONSTRAINT quiesce_aliases_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.quiesce_asks
    ADD CONSTRAINT quiesce_asks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.quiesce_audit
    ADD CONSTRAINT quiesce_audit_pkey PRIMARY KEY (scope, number);
ALTER TABLE ONLY public.quiesce_fair_clocks
    ADD CONSTRAINT quiesce_fair_clocks_pkey PRIMARY KEY (lane, writer);
ALTER TABLE ONLY public.quiesce_fair_places
    ADD CONSTRAINT quiesce_fair_places_pkey PRIMARY KEY (instance);
ALTER TABLE ONLY public.quiesce_follow_ups
    ADD CONSTRAINT quiesce_follow_ups_pkey PRIMARY KEY (instance, id);
ALTER TABLE ONLY public.quiesce_forgotten_steps
    ADD CONSTRAINT quiesce_forgotten_steps_pkey PRIMARY KEY (instance, created_at, retry, name);
ALTER TABLE ONLY public.quiesce_format
    ADD CONSTRAINT quiesce_format_pkey PRIMARY KEY (identity);
ALTER TABLE ONLY public.quiesce_instances
    ADD CONSTRAINT quiesce_instances_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.quiesce_job_changes
    ADD CONSTRAINT quiesce_job_changes_pkey PRIMARY KEY (scope, instance);
ALTER TABLE ONLY public.quiesce_keys
    ADD CONSTRAINT quiesce_keys_pkey PRIMARY KEY (line, number);
ALTER TABLE ONLY public.quiesce_labels
    ADD CONSTRAINT quiesce_labels_pkey PRIMARY KEY (instance, created_at, name);
ALTER TABLE ONLY public.quiesce_locks
    ADD CONSTRAINT quiesce_locks_pkey PRIMARY KEY (scope, name);
ALTER TABLE ONLY public.quiesce_log
    ADD CONSTRAINT quiesce_log_pkey PRIMARY KEY (instance, number);
ALTER TABLE ONLY public.quiesce_mismatches
    ADD CONSTRAINT quiesce_mismatches_pkey PRIMARY KEY (instance, id);
ALTER TABLE ONLY public.quiesce_nodes
    ADD CONSTRAINT quiesce_nodes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.quiesce_positions
    ADD CONSTRAINT quiesce_positions_pkey PRIMARY KEY (scope, "position", writer);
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
ALTER TABLE ONLY public.quiesce_stops
    ADD CONSTRAINT quiesce_stops_pkey PRIMARY KEY (node, created_at, instance);
ALTER TABLE ONLY public.quiesce_stored_schedules
    ADD CONSTRAINT quiesce_stored_schedules_pkey PRIMARY KEY (scope, name);
ALTER TABLE ONLY public.quiesce_stream_attempts
    ADD CONSTRAINT quiesce_stream_attempts_pkey PRIMARY KEY (instance, epoch, step, stream);
ALTER TABLE ONLY public.quiesce_stream_chunks
    ADD CONSTRAINT quiesce_stream_chunks_pkey PRIMARY KEY (instance, stream, last_offset);
ALTER TABLE ONLY public.quiesce_streams
    ADD CONSTRAINT quiesce_streams_pkey PRIMARY KEY (instance, name);
ALTER TABLE ONLY public.quiesce_throttle_waiters
    ADD CONSTRAINT quiesce_throttle_waiters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.quiesce_throttles
    ADD CONSTRAINT quiesce_throttles_pkey PRIMARY KEY (scope, name);
ALTER TABLE ONLY public.quiesce_ticks
    ADD CONSTRAINT quiesce_ticks_pkey PRIMARY KEY (scope, name);
ALTER TABLE ONLY public.quiesce_variables
    ADD CONSTRAINT quiesce_variables_pkey PRIMARY KEY (instance, name);
ALTER TABLE ONLY public.quiesce_workflows
    ADD CONSTRAINT quiesce_workflows_pkey PRIMARY KEY (scope, name);
CREATE INDEX quiesce_aliases_by_age ON public.quiesce_aliases USING btree (scope, at);
CREATE INDEX quiesce_aliases_by_instance ON public.quiesce_aliases USING btree (instance);
CREATE INDEX quiesce_asks_by_age ON public.quiesce_asks USING btree (scope, updated_at);
CREATE INDEX quiesce_asks_by_instance ON public.quiesce_asks USING btree (instance);
CREATE INDEX quiesce_fair_clocks_by_age ON public.quiesce_fair_clocks USING btree (scope, at);
CREATE INDEX quiesce_fair_places_by_lane ON public.quiesce_fair_places USING btree (lane, "position");
CREATE INDEX quiesce_fair_places_by_line ON public.quiesce_fair_places USING btree (line, "position");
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
CREATE INDEX quiesce_keys_by_instance ON public.quiesce_keys USING btree (instance);
CREATE INDEX quiesce_keys_by_name ON public.quiesce_keys USING btree (scope, submission_key, created_at);
CREATE INDEX quiesce_labels_by_value ON public.quiesce_labels USING btree (name, value, scope, created_at);
CREATE INDEX quiesce_mismatches_by_number ON public.quiesce_mismatches USING btree (scope, number);
CREATE INDEX quiesce_rates_timed ON public.quiesce_rates USING btree (scope, wake_at);
CREATE INDEX quiesce_schedules_by_cursor ON public.quiesce_schedules USING btree (scope, cursor);
CREATE INDEX quiesce_schedules_by_gate ON public.quiesce_schedules USING btree (gate) WHERE (gate IS NOT NULL);
CREATE INDEX quiesce_schedules_due ON public.quiesce_schedules USING btree (scope, workflow, COALESCE(retry_at,
CASE
    WHEN (backfill IS NOT NULL) THEN (0)::bigint
    WHEN (NOT paused) THEN next_at
    ELSE NULL::bigint
END));
CREATE INDEX quiesce_schedules_waiting ON public.quiesce_schedules USING btree (scope, name) WHERE (retry_at IS NOT NULL);
CREATE INDEX quiesce_signals_buffered ON public.quiesce_signals USING btree (scope, "position") WHERE (buffered_at IS NOT NULL);
CREATE INDEX quiesce_signals_consumed ON public.quiesce_signals USING btree (scope, consumed_at) WHERE (consumed_at IS NOT NULL);
CREATE INDEX quiesce_signals_inbox ON public.quiesce_signals USING btree (instance, name, "position") WHERE (consumed_at IS NULL);
CREATE INDEX quiesce_signals_unannounced ON public.quiesce_signals USING btree (scope, "position") WHERE (announced_at IS NULL);
CREATE INDEX quiesce_stops_by_age ON public.quiesce_stops USING btree (scope, at);
CREATE INDEX quiesce_stops_by_instance ON public.quiesce_stops USING btree (instance);
CREATE INDEX quiesce_stored_schedules_by_cursor ON public.quiesce_stored_schedules USING btree (scope, cursor);
CREATE INDEX quiesce_stored_schedules_by_gate ON public.quiesce_stored_schedules USING btree (gate) WHERE (gate IS NOT NULL);
CREATE INDEX quiesce_stored_schedules_due ON public.quiesce_stored_schedules USING btree (scope, workflow, COALESCE(retry_at,
CASE
    WHEN (backfill IS NOT NULL) THEN (0)::bigint
    WHEN (NOT paused) THEN next_at
    ELSE NULL::bigint
END));
CREATE INDEX quiesce_stored_schedules_waiting ON public.quiesce_stored_schedules USING btree (scope, name) WHERE (retry_at IS NOT NULL);
CREATE INDEX quiesce_throttle_waiters_by_instance ON public.quiesce_throttle_waiters USING btree (instance);
CREATE INDEX quiesce_throttle_waiters_in_line ON public.quiesce_throttle_waiters USING btree (line, "position", id) WHERE (line IS NOT NULL);
CREATE INDEX quiesce_throttles_timed ON public.quiesce_throttles USING btree (scope, wake_at);
CREATE INDEX quiesce_throttles_unserved ON public.quiesce_throttles USING btree (scope, unserved_since) WHERE (unserved_since IS NOT NULL);
