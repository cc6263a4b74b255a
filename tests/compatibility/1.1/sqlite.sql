BEGIN TRANSACTION;
CREATE TABLE quiesce_actions (
	id TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	node TEXT NOT NULL, 
	name TEXT NOT NULL, 
	started_at BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE quiesce_alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT quiesce_alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "quiesce_alembic_version" VALUES('0002');
CREATE TABLE quiesce_aliases (
	"key" TEXT NOT NULL, 
	instance TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	scope TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY ("key")
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_aliases" VALUES('since-1.1/alias','since-1.1/chat',1798617422661766,'since-1.1',1798617422693031);
INSERT INTO "quiesce_aliases" VALUES('since-1.1/alias/c02b072b83da802ecf6c070441aef122','since-1.1/chat',1798617422661766,'since-1.1',1798617422693031);
INSERT INTO "quiesce_aliases" VALUES('since-1.1/debounced-0','since-1.1/debounced-3',1798617422754583,'since-1.1',1798617422756844);
CREATE TABLE quiesce_asks (
	id TEXT NOT NULL, 
	instance TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	scope TEXT NOT NULL, 
	signal TEXT NOT NULL, 
	updated_at BIGINT NOT NULL, 
	wait TEXT, 
	mismatch BIGINT, 
	rejection TEXT, 
	reply TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "quiesce_asks" VALUES('e2fd44b5ea281a66d680671e8b2fb680','since-1.1/chat',1798617422661766,'since-1.1','key:once',1798617422690109,'first',NULL,NULL,'"HI"');
CREATE TABLE quiesce_audit (
	scope TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	event TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	actor TEXT NOT NULL, 
	payload TEXT NOT NULL, 
	PRIMARY KEY (scope, number)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_audit" VALUES('default',1,'InstanceCancelRequested',1798617422294300,'program','{"id":"cancelled","reason":null,"force":false}');
INSERT INTO "quiesce_audit" VALUES('default',2,'InstancePauseRequested',1798617422410849,'operator','{"id":"paused","reason":null,"children":false}');
INSERT INTO "quiesce_audit" VALUES('default',3,'ScheduleTriggerRequested',1798617422449931,'operator','{"schedule":"sync","id":"schedule:sync:f6cad37b","reason":null}');
INSERT INTO "quiesce_audit" VALUES('default',4,'WorkflowPauseRequested',1798617422507197,'operator','{"workflow":"ship","reason":null}');
INSERT INTO "quiesce_audit" VALUES('default',5,'DrainStarted',1798617422523761,'quiesce','{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4","hostname":"node","pid":29237,"trigger":"HostStopSignal","activeExecutionCycleCount":1}');
INSERT INTO "quiesce_audit" VALUES('default',6,'DrainCompleted',1798617422576675,'quiesce','{"trigger":"HostStopSignal","overallResult":"DeadlineExceeded","startedAt":"2026-12-30T07:57:02.521075Z","completedAt":"2026-12-30T07:57:02.574643Z","pausePhaseDuration":0.001836,"waitPhaseDuration":0.048342,"sources":[{"name":"http.trigger","state":"Paused","lastError":null,"wasForceStopped":false},{"name":"scheduling.cron","state":"Paused","lastError":null,"wasForceStopped":false},{"name":"internal.bookmark-queue-worker","state":"Paused","lastError":null,"wasForceStopped":false}],"executionCyclesForceCancelledCount":1,"executionCyclesHandedOverCount":0,"forceCancelledInstanceIds":["interrupted"],"persistenceFailures":[],"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4","hostname":"node","pid":29237}');
INSERT INTO "quiesce_audit" VALUES('default',7,'RuntimePauseRequested',1798617422888405,'program','{"reason":"a stored pause","hold":false,"persist":true}');
INSERT INTO "quiesce_audit" VALUES('since-1.1',1,'InstanceForkRequested',1798617422732628,'program','{"id":"original","forkId":"fork","fromStep":"nap","reason":null}');
INSERT INTO "quiesce_audit" VALUES('since-1.1',2,'InstancePauseRequested',1798617422774233,'program','{"id":"job","reason":null,"children":true}');
INSERT INTO "quiesce_audit" VALUES('since-1.1',3,'ScheduleStoreRequested',1798617422869954,'program','{"schedule":"stored","workflow":"nap","timing":"0 9 1 1 * Asia/Tokyo","reason":null}');
CREATE TABLE quiesce_fair_clocks (
	lane TEXT NOT NULL, 
	writer TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	position BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (lane, writer)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_fair_clocks" VALUES('since-1.1/0/export','01a2c5f3-db2f-713b-99f1-dd37dedd70d1','since-1.1',576460752303456256,1798617422808494);
CREATE TABLE quiesce_fair_places (
	instance TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	line TEXT NOT NULL, 
	position BIGINT NOT NULL, 
	PRIMARY KEY (instance)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_fair_places" VALUES('since-1.1/export-b','since-1.1/0/export','since-1.1/0/export/2dd998389ef24f7fddad1db984960a04',576460752303489024);
CREATE TABLE quiesce_follow_ups (
	instance TEXT NOT NULL, 
	id TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	line TEXT NOT NULL, 
	signals INTEGER NOT NULL, 
	inherited BOOLEAN NOT NULL, 
	PRIMARY KEY (instance, id)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_follow_ups" VALUES('since-1.1/chat','signals:01a2c5f3-db65-7743-8b40-77f41fa70774',1798617422661766,'017dac9d9ee779c07716d56a0949c9e1',1,0);
CREATE TABLE quiesce_forgotten_steps (
	instance TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	retry BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	status TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	execution BIGINT NOT NULL, 
	started_at BIGINT NOT NULL, 
	recorded_at BIGINT NOT NULL, 
	error TEXT, 
	preview TEXT, 
	PRIMARY KEY (instance, created_at, retry, name)
)
 WITHOUT ROWID

;
CREATE TABLE quiesce_format (
	identity TEXT NOT NULL, 
	format INTEGER NOT NULL, 
	oldest_format INTEGER NOT NULL, 
	oldest_release TEXT NOT NULL, 
	PRIMARY KEY (identity)
);
INSERT INTO "quiesce_format" VALUES('b1fc051f825c4e02b5aa21508cff6dde',2,1,'1.0.0');
CREATE TABLE quiesce_instances (
	"key" TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	id TEXT NOT NULL, 
	workflow TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	status TEXT NOT NULL, 
	held_by TEXT, 
	queue TEXT, 
	priority INTEGER NOT NULL, 
	position BIGINT NOT NULL, 
	node TEXT, 
	source TEXT, 
	executions BIGINT NOT NULL, 
	interruptions INTEGER NOT NULL, 
	crashes INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	epoch BIGINT NOT NULL, 
	revision INTEGER NOT NULL, 
	logged BIGINT NOT NULL, 
	nudges BIGINT NOT NULL, 
	has_mail BOOLEAN NOT NULL, 
	pausing BOOLEAN NOT NULL, 
	auto_resume BOOLEAN NOT NULL, 
	compensable BOOLEAN NOT NULL, 
	ending TEXT, 
	waiting_for TEXT, 
	wake_at BIGINT, 
	deadline BIGINT, 
	parent TEXT, 
	parent_epoch BIGINT, 
	family TEXT, 
	ordinal INTEGER, 
	stage INTEGER, 
	family_limit INTEGER, 
	essential BOOLEAN NOT NULL, 
	detached BOOLEAN NOT NULL, 
	concurrency_key TEXT, 
	rate_key TEXT, 
	order_key TEXT, 
	turn BIGINT, 
	schedule TEXT, 
	firing TEXT, 
	trace TEXT, 
	fingerprints TEXT, 
	created_at BIGINT NOT NULL, 
	started_at BIGINT, 
	updated_at BIGINT NOT NULL, 
	finished_at BIGINT, 
	progress TEXT, 
	error TEXT, 
	result TEXT, 
	input TEXT NOT NULL, forked_from TEXT, has_streams BOOLEAN, submission_key TEXT, carried TEXT, on_fault TEXT, fair_key TEXT, fair_arrival BIGINT, limit_keys TEXT, job_pause TEXT, kept_until BIGINT, 
	PRIMARY KEY ("key")
);
INSERT INTO "quiesce_instances" VALUES('default/finished','default','finished','ship',1,'Finished',NULL,NULL,0,1798617422153597,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422153597,NULL,NULL,NULL,'24105546e4824327e6c3769d',1798617422153597,1798617422153597,1798617422231325,1798617422231325,NULL,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}','"end"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/faulted','default','faulted','ship',1,'Faulted',NULL,NULL,0,1798617422238086,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422238086,NULL,NULL,NULL,'34e382cfb94027bb2ebfad2b',1798617422238086,1798617422238086,1798617422249226,1798617422249226,NULL,'{"type":"StepFailed","message":"step ''call'' failed with ConnectionError: closed","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/execution/steps/attempts.py\", line 102, in run_attempt\n    value = await work\n            ^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/performing.py\", line 141, in _invoke_and_encode\n    value = await invoke(cycle, step, attempt, on_loop=on_loop)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/invocation.py\", line 48, in _invoke_in_thread\n    value = await cycle.in_thread(call)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/cycle.py\", line 407, in in_thread\n    return running.result()\n           ^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/process/threads.py\", line 86, in _call\n    result = context.run(function, *args)\n             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/cycle.py\", line 424, in _run_unless_closed\n    return function(*args)\n           ^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/invocation.py\", line 59, in _call_plain\n    value = step.function(*step.args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 59, in ship\n    await ctx.step(\"call\", ctx.deps.refuse)\n  File \"./quiesce/runtime/execution/context/calls.py\", line 86, in _run_named\n    result = await perform(record)\n             ^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/performing.py\", line 101, in perform\n    raise StepFailed(step.name, failure.type, failure.message) from cause\nquiesce.model.errors.StepFailed: step ''call'' failed with ConnectionError: closed\n","calls":["call"]}',NULL,'"fail"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/sleeping','default','sleeping','ship',1,'Suspended',NULL,NULL,0,1798617422252172,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,1,NULL,'[["nap","sleep",[],1798703822256713,null]]',1798703822256713,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422252172,NULL,NULL,NULL,'0bb2388cc80f97389224c151',1798617422252172,1798617422252172,1798617422257610,NULL,NULL,NULL,NULL,'"sleep"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/retrying','default','retrying','ship',1,'Suspended',NULL,NULL,0,1798617422266008,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,1,NULL,'[["call","retry",[],1798621022272695,null]]',1798621022272695,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422266008,NULL,NULL,NULL,'edf916f660660da65a1f21d7',1798617422266008,1798617422266008,1798617422274128,NULL,NULL,NULL,NULL,'"retry"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/cancelled','default','cancelled','ship',1,'Cancelled',NULL,NULL,0,1798617422279208,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422279208,NULL,NULL,NULL,'f3010736707aae1a39dfde0a',1798617422279208,1798617422279208,1798617422294300,1798617422294300,NULL,NULL,NULL,'"wait"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/waiting','default','waiting','ship',1,'Suspended',NULL,NULL,0,1798617422299058,NULL,NULL,1,0,0,0,0,0,4,1,1,0,1,1,NULL,'[["first","signal",["first"],null,null]]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422299058,NULL,NULL,NULL,'f3010736707aae1a39dfde0a',1798617422299058,1798617422299058,1798617422313516,NULL,NULL,NULL,NULL,'"wait"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/paused','default','paused','ship',1,'Paused',NULL,NULL,0,1798617422315373,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,1,NULL,NULL,1798703822320057,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422315373,NULL,NULL,NULL,'0bb2388cc80f97389224c151',1798617422315373,1798617422315373,1798617422410849,NULL,NULL,NULL,NULL,'"sleep"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/family','default','family','family',1,'Suspended',NULL,NULL,0,1798617422467902,NULL,NULL,2,0,0,0,0,0,6,1,0,0,1,1,NULL,'[["parcels","children",[],null,"91d13c6c0df2c98ae7801d7f49fbcc70"]]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422425033,NULL,NULL,NULL,'74234e98afe7498fb5daf1f3',1798617422425033,1798617422425033,1798617422485486,NULL,NULL,NULL,NULL,'null',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/4e3711da21c9dc658003021749543662','default','4e3711da21c9dc658003021749543662','ship',1,'Faulted',NULL,NULL,0,1798617422427344,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,1,NULL,NULL,NULL,NULL,'default/family',0,'af1341e6867ce6c8deca23de4fc06ad2',0,0,NULL,1,0,NULL,NULL,NULL,1798617422427344,NULL,NULL,NULL,NULL,1798617422427344,1798617422427344,1798617422467902,1798617422467902,NULL,'{"type":"StepFailed","message":"step ''call'' failed with ConnectionError: closed","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/execution/steps/attempts.py\", line 102, in run_attempt\n    value = await work\n            ^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/performing.py\", line 141, in _invoke_and_encode\n    value = await invoke(cycle, step, attempt, on_loop=on_loop)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/invocation.py\", line 48, in _invoke_in_thread\n    value = await cycle.in_thread(call)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/cycle.py\", line 407, in in_thread\n    return running.result()\n           ^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/process/threads.py\", line 86, in _call\n    result = context.run(function, *args)\n             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/cycle.py\", line 424, in _run_unless_closed\n    return function(*args)\n           ^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/invocation.py\", line 59, in _call_plain\n    value = step.function(*step.args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 59, in ship\n    await ctx.step(\"call\", ctx.deps.refuse)\n  File \"./quiesce/runtime/execution/context/calls.py\", line 86, in _run_named\n    result = await perform(record)\n             ^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/execution/steps/performing.py\", line 101, in perform\n    raise StepFailed(step.name, failure.type, failure.message) from cause\nquiesce.model.errors.StepFailed: step ''call'' failed with ConnectionError: closed\n","calls":["call"]}',NULL,'"fail"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/1348ae089bc351e73e0df8ac0842552e','default','1348ae089bc351e73e0df8ac0842552e','ship',1,'Unreachable',NULL,NULL,0,1798617422427345,NULL,NULL,0,0,0,0,0,0,2,0,0,0,1,0,NULL,NULL,NULL,NULL,'default/family',0,'af1341e6867ce6c8deca23de4fc06ad2',1,1,NULL,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798617422427345,NULL,1798617422467902,1798617422467902,NULL,NULL,NULL,'"end"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/limited-0','default','limited-0','limited',1,'Suspended',NULL,NULL,0,1798617422427346,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,1,NULL,'[["nap","sleep",[],1798703822439000,null]]',1798703822439000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'ba697cf6f92773583f9ca1757669ff1d','258c8dd33ef303db01d441e5a4b3b351','2591347b3ad634022a290960152cb89f',0,NULL,NULL,NULL,'5feceb66ffc86f38d952786c',1798617422427346,1798617422427344,1798617422443443,NULL,NULL,NULL,NULL,'0',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/limited-1','default','limited-1','limited',1,'Pending','ordered_by',NULL,0,1798617422439000,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'ba697cf6f92773583f9ca1757669ff1d','258c8dd33ef303db01d441e5a4b3b351','2591347b3ad634022a290960152cb89f',1798617422439000,NULL,NULL,NULL,'6b86b273ff34fce19d6b804e',1798617422439000,NULL,1798617422439000,NULL,NULL,NULL,NULL,'1',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/limited-2','default','limited-2','limited',1,'Pending','ordered_by',NULL,0,1798617422443443,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'ba697cf6f92773583f9ca1757669ff1d','258c8dd33ef303db01d441e5a4b3b351','2591347b3ad634022a290960152cb89f',1798617422443443,NULL,NULL,NULL,'d4735e3a265e16eee03f5971',1798617422443443,NULL,1798617422443443,NULL,NULL,NULL,NULL,'2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/schedule:sync:f6cad37b','default','schedule:sync:f6cad37b','sync',1,'Idle',NULL,NULL,0,1798617422449931,NULL,'scheduling.cron',1,0,0,0,1,0,4,0,0,0,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,'{"id":"01a2c5f3-da73-70d1-8bcb-11c9244b6712","schedule":"sync","scheduledAt":"2026-12-30T07:57:02.449931Z","manual":true,"permanent":true,"keepSteps":false}',NULL,NULL,1798617422449931,NULL,1798617422458216,NULL,NULL,NULL,'null','null',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/interrupted','default','interrupted','ship',1,'Interrupted',NULL,'default/ready/1/ship',0,1798617422455500,NULL,NULL,1,1,0,0,0,0,3,0,0,0,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422455500,NULL,NULL,NULL,'4f83d3c80ad2f21ad63b667d',1798617422455500,1798617422455500,1798617422572136,NULL,NULL,NULL,NULL,'"gate"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/5f54754b4658e97a54a74fb0b9e649b6','default','5f54754b4658e97a54a74fb0b9e649b6','ship',1,'Finished',NULL,NULL,0,1798617422478805,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,1,NULL,NULL,NULL,NULL,'default/family',0,'91d13c6c0df2c98ae7801d7f49fbcc70',0,NULL,1,1,0,NULL,NULL,NULL,1798617422478805,NULL,NULL,NULL,NULL,1798617422478805,1798617422478805,1798617422488160,1798617422488160,NULL,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}','"end"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/d6edc886be3fba05c1b5cd2172bb8d1f','default','d6edc886be3fba05c1b5cd2172bb8d1f','ship',1,'Suspended',NULL,NULL,0,1798617422478806,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,1,NULL,'[["nap","sleep",[],1798703822493002,null]]',1798703822493002,NULL,'default/family',0,'91d13c6c0df2c98ae7801d7f49fbcc70',1,NULL,1,1,0,NULL,NULL,NULL,1798617422488160,NULL,NULL,NULL,NULL,1798617422478806,1798617422488160,1798617422493943,NULL,NULL,NULL,NULL,'"sleep"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/06cb1d71a68ad452c2685ca9100ce581','default','06cb1d71a68ad452c2685ca9100ce581','ship',1,'Pending','parent',NULL,0,1798617422478807,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,'default/family',0,'91d13c6c0df2c98ae7801d7f49fbcc70',2,NULL,1,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798617422478807,NULL,1798617422478807,NULL,NULL,NULL,NULL,'"end"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/chat','since-1.1','chat','chat',1,'Executing',NULL,NULL,0,1798617422661766,'01a2c5f3-db2e-77d3-b753-4ec2d324d357',NULL,1,0,0,0,0,0,4,2,1,0,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422661766,NULL,NULL,NULL,'8334c554c7276f59674810b9',1798617422661766,1798617422661766,1798617422713054,NULL,NULL,NULL,NULL,'"42"',NULL,1,'ada','{"tenant":"acme"}',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/original','since-1.1','original','nap',1,'Suspended',NULL,NULL,0,1798617422718067,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,1,NULL,'[["nap","sleep",[],1798703822720747,null]]',1798703822720747,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422718067,NULL,NULL,NULL,'6b86b273ff34fce19d6b804e',1798617422718067,1798617422718067,1798617422721629,NULL,NULL,NULL,NULL,'1',NULL,NULL,NULL,'{"tenant":"acme"}',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/fork','since-1.1','fork','nap',1,'Suspended',NULL,NULL,0,1798617422732628,NULL,NULL,2,0,0,0,0,0,4,0,0,0,1,1,NULL,'[["nap","sleep",[],1798790222741090,null]]',1798790222741090,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422732628,NULL,NULL,NULL,'60f5652e299b2b0974e62abd7a315460',1798617422732628,1798617422732628,1798617422742369,NULL,NULL,NULL,NULL,'2','original',NULL,NULL,'{"tenant":"acme"}',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/debounced-3','since-1.1','debounced-3','nap',1,'Pending','delay',NULL,0,1798617422756844,NULL,NULL,0,0,0,0,0,0,2,0,0,0,1,0,NULL,NULL,1798621022756844,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422756844,NULL,NULL,NULL,'4e07408562bedb8b60ce05c1',1798617422754583,NULL,1798617422756844,NULL,NULL,NULL,NULL,'0',NULL,NULL,'document','{"tenant":"acme"}',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/job','since-1.1','job','racing',1,'Paused',NULL,NULL,0,1798617422759471,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422759471,NULL,NULL,NULL,'74234e98afe7498fb5daf1f3',1798617422759471,1798617422759471,1798617422774233,NULL,NULL,NULL,NULL,'null',NULL,NULL,NULL,'{"tenant":"acme"}',NULL,NULL,NULL,NULL,'root',NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/7577442b06f9c13a9f4aae67c4744ff7','since-1.1','7577442b06f9c13a9f4aae67c4744ff7','nap',1,'Paused',NULL,NULL,0,1798617422761177,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,1,NULL,NULL,1801209422766676,NULL,'since-1.1/job',0,'race:802c33fe4e29d741be691faade33001e',0,NULL,NULL,1,0,NULL,NULL,NULL,1798617422761177,NULL,NULL,NULL,NULL,1798617422761177,1798617422761177,1798617422777403,NULL,NULL,NULL,NULL,'30',NULL,NULL,NULL,'{"tenant":"acme"}',NULL,NULL,NULL,NULL,'member',NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/1d40c327ddf2bc882027ef7f6fb5cfc0','since-1.1','1d40c327ddf2bc882027ef7f6fb5cfc0','nap',1,'Paused',NULL,NULL,0,1798617422761178,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,1,NULL,NULL,1798703822766676,NULL,'since-1.1/job',0,'race:802c33fe4e29d741be691faade33001e',1,NULL,NULL,1,0,NULL,NULL,NULL,1798617422761178,NULL,NULL,NULL,NULL,1798617422761178,1798617422761177,1798617422777403,NULL,NULL,NULL,NULL,'1',NULL,NULL,NULL,'{"tenant":"acme"}',NULL,NULL,NULL,NULL,'member',NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/throttled','since-1.1','throttled','throttled',1,'Suspended',NULL,NULL,0,1798617422792216,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,1,NULL,'[["call-1","retry",[],null,null,"crm"]]',1798617450000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422792216,NULL,NULL,NULL,'74234e98afe7498fb5daf1f3',1798617422792216,1798617422792216,1798617422799923,NULL,NULL,NULL,NULL,'null',NULL,NULL,NULL,'{"tenant":"acme"}',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/export-a','since-1.1','export-a','export',1,'Executing',NULL,NULL,0,1798617422808494,'01a2c5f3-db2e-77d3-b753-4ec2d324d357',NULL,1,0,0,0,0,0,2,0,0,0,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'8143982aa1e5f08b1e0b6863f8e6ba69',NULL,NULL,1798617422808494,NULL,NULL,NULL,'ac8d8342bbb2362d13f0a559',1798617422808494,1798617422808494,1798617422808494,NULL,NULL,NULL,NULL,'"a"',NULL,NULL,NULL,'{"tenant":"acme"}',NULL,'3f32efea9e7f933ee3e0053783503f32',1798617422808494,'["e87ca527",["8143982aa1e5f08b1e0b6863f8e6ba69","c4ee5c41245587eed427a5aa01afe9f7"],[]]',NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/export-b','since-1.1','export-b','export',1,'Pending','concurrency','c4ee5c41245587eed427a5aa01afe9f7',0,576460752303489024,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'2f2ab33701b924d5638d19abcc7ae09f',NULL,NULL,1798617422819116,NULL,NULL,NULL,'c100f95c1913f9c72fc1f4ef',1798617422819116,NULL,1798617422819116,NULL,NULL,NULL,NULL,'"b"',NULL,NULL,NULL,'{"tenant":"acme"}',NULL,'2dd998389ef24f7fddad1db984960a04',1798617422819116,'["e87ca527",["2f2ab33701b924d5638d19abcc7ae09f","c4ee5c41245587eed427a5aa01afe9f7"],[]]',NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/held','since-1.1','held','changed',1,'Pending',NULL,'since-1.1/ready/1/changed',0,1154720122029683460,NULL,NULL,2,0,0,0,0,0,7,1,1,0,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422822011,NULL,NULL,NULL,'74234e98afe7498fb5daf1f3',1798617422822011,1798617422822011,1798617422840959,NULL,NULL,NULL,NULL,'null',NULL,NULL,NULL,'{"tenant":"acme"}',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/broken','since-1.1','broken','broken',1,'Faulted',NULL,NULL,0,1798617422852492,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422852492,NULL,NULL,NULL,'74234e98afe7498fb5daf1f3',1798617422852492,1798617422852492,1798617422855488,1798617422855488,NULL,'{"type":"PermanentError","message":"out of stock","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/since_1_1.py\", line 66, in broken\n    raise PermanentError(\"out of stock\")\nquiesce.model.errors.PermanentError: out of stock\n","calls":[]}',NULL,'null',NULL,NULL,NULL,'{"tenant":"acme"}','alert',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('since-1.1/fault:broken:e8402d264d60a93f','since-1.1','fault:broken:e8402d264d60a93f','alert',1,'Suspended',NULL,NULL,0,1798617422855488,NULL,'on_fault',1,0,0,0,0,0,3,0,0,0,1,1,NULL,'[["later","sleep",[],1798621022859189,null]]',1798621022859189,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422855488,NULL,NULL,NULL,NULL,1798617422855488,1798617422855488,1798617422860216,NULL,NULL,NULL,NULL,'{"id":"broken","workflow":"broken","version":1,"status":"Faulted","error":{"type":"PermanentError","message":"out of stock","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/since_1_1.py\", line 66, in broken\n    raise PermanentError(\"out of stock\")\nquiesce.model.errors.PermanentError: out of stock\n"},"parentId":null,"key":null,"node":null,"source":null,"priority":0,"executions":1,"interruptions":0,"waitingFor":[],"heldBy":null,"compensating":false,"progress":null,"firing":null,"createdAt":"2026-12-30T07:57:02.852492Z","updatedAt":"2026-12-30T07:57:02.855488Z","finishedAt":"2026-12-30T07:57:02.855488Z","labels":{},"forkedFrom":null,"input":null,"result":null,"children":{}}',NULL,NULL,NULL,'{"tenant":"acme"}','',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/compensating','default','compensating','saga',1,'Executing',NULL,NULL,0,1798617422874525,'01a2c5f3-db0e-740c-bbb6-257590de6fda',NULL,2,0,0,0,0,0,4,0,0,0,1,1,'Faulted',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422874525,NULL,NULL,NULL,'74234e98afe7498fb5daf1f3',1798617422874525,1798617422874525,1798617422879491,NULL,NULL,'{"type":"PermanentError","message":"out of stock","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 67, in saga\n    raise PermanentError(\"out of stock\")\nquiesce.model.errors.PermanentError: out of stock\n","calls":[]}',NULL,'null',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_instances" VALUES('default/pending','default','pending','ship',0,'Pending',NULL,'default/ready/0/ship',0,1798617422921258,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798617422921258,NULL,NULL,NULL,'24105546e4824327e6c3769d',1798617422921258,NULL,1798617422921258,NULL,NULL,NULL,NULL,'"end"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE quiesce_job_changes (
	scope TEXT NOT NULL, 
	instance TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (scope, instance)
)
 WITHOUT ROWID

;
CREATE TABLE quiesce_keys (
	line TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	first_number BIGINT NOT NULL, 
	instance TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	scope TEXT NOT NULL, 
	submission_key TEXT NOT NULL, 
	due_at BIGINT, 
	debounced_since BIGINT, 
	PRIMARY KEY (line, number)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_keys" VALUES('017dac9d9ee779c07716d56a0949c9e1',1048576,1048576,'since-1.1/chat',1798617422661766,'since-1.1','ada',NULL,NULL);
INSERT INTO "quiesce_keys" VALUES('a6fe6fd04f1b6ccc7ba8479e901a127c',1048576,1048576,'since-1.1/debounced-3',1798617422754583,'since-1.1','document',1798621022756844,1798617422754583);
CREATE TABLE quiesce_labels (
	instance TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	derived BOOLEAN NOT NULL, 
	PRIMARY KEY (instance, created_at, name)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_labels" VALUES('since-1.1/chat',1798617422661766,'customer','42','since-1.1',1);
CREATE TABLE quiesce_locks (
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	token TEXT NOT NULL, 
	node TEXT NOT NULL, 
	action TEXT NOT NULL, 
	PRIMARY KEY (scope, name)
);
CREATE TABLE quiesce_log (
	instance TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	event TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	execution BIGINT NOT NULL, 
	payload TEXT NOT NULL, 
	PRIMARY KEY (instance, number)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_log" VALUES('default/06cb1d71a68ad452c2685ca9100ce581',1,'WorkflowSubmitted',1798617422478805,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/1348ae089bc351e73e0df8ac0842552e',1,'WorkflowSubmitted',1798617422427344,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/1348ae089bc351e73e0df8ac0842552e',2,'WorkflowUnreachable',1798617422467902,0,'{}');
INSERT INTO "quiesce_log" VALUES('default/4e3711da21c9dc658003021749543662',1,'WorkflowSubmitted',1798617422427344,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/4e3711da21c9dc658003021749543662',2,'ExecutionStarted',1798617422427344,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/4e3711da21c9dc658003021749543662',3,'StepFailed',1798617422458216,1,'{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":false}');
INSERT INTO "quiesce_log" VALUES('default/4e3711da21c9dc658003021749543662',4,'WorkflowFaulted',1798617422467902,1,'{"errorType":"StepFailed","message":"step ''call'' failed with ConnectionError: closed"}');
INSERT INTO "quiesce_log" VALUES('default/5f54754b4658e97a54a74fb0b9e649b6',1,'WorkflowSubmitted',1798617422478805,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/5f54754b4658e97a54a74fb0b9e649b6',2,'ExecutionStarted',1798617422478805,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/5f54754b4658e97a54a74fb0b9e649b6',3,'WorkflowFinished',1798617422488160,1,'{}');
INSERT INTO "quiesce_log" VALUES('default/cancelled',1,'WorkflowSubmitted',1798617422279208,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/cancelled',2,'ExecutionStarted',1798617422279208,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/cancelled',3,'WorkflowSuspended',1798617422284924,1,'{"waitingFor":["first"]}');
INSERT INTO "quiesce_log" VALUES('default/cancelled',4,'WorkflowCancelled',1798617422294300,1,'{}');
INSERT INTO "quiesce_log" VALUES('default/compensating',1,'WorkflowSubmitted',1798617422874525,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/compensating',2,'ExecutionStarted',1798617422874525,1,'{"node":"01a2c5f3-db0e-740c-bbb6-257590de6fda"}');
INSERT INTO "quiesce_log" VALUES('default/compensating',3,'CompensationStarted',1798617422879491,1,'{"then":"Faulted"}');
INSERT INTO "quiesce_log" VALUES('default/compensating',4,'ExecutionStarted',1798617422879491,2,'{"node":"01a2c5f3-db0e-740c-bbb6-257590de6fda"}');
INSERT INTO "quiesce_log" VALUES('default/d6edc886be3fba05c1b5cd2172bb8d1f',1,'WorkflowSubmitted',1798617422478805,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/d6edc886be3fba05c1b5cd2172bb8d1f',2,'ExecutionStarted',1798617422488160,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/d6edc886be3fba05c1b5cd2172bb8d1f',3,'WorkflowSuspended',1798617422493943,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('default/family',1,'WorkflowSubmitted',1798617422425033,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/family',2,'ExecutionStarted',1798617422425033,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/family',3,'WorkflowSuspended',1798617422443443,1,'{"waitingFor":["stages"]}');
INSERT INTO "quiesce_log" VALUES('default/family',4,'WorkflowWoken',1798617422467902,1,'{"cause":"children"}');
INSERT INTO "quiesce_log" VALUES('default/family',5,'ExecutionStarted',1798617422467902,2,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/family',6,'WorkflowSuspended',1798617422485486,2,'{"waitingFor":["parcels"]}');
INSERT INTO "quiesce_log" VALUES('default/faulted',1,'WorkflowSubmitted',1798617422238086,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/faulted',2,'ExecutionStarted',1798617422238086,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/faulted',3,'StepFailed',1798617422245067,1,'{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":false}');
INSERT INTO "quiesce_log" VALUES('default/faulted',4,'WorkflowFaulted',1798617422249226,1,'{"errorType":"StepFailed","message":"step ''call'' failed with ConnectionError: closed"}');
INSERT INTO "quiesce_log" VALUES('default/finished',1,'WorkflowSubmitted',1798617422153597,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/finished',2,'ExecutionStarted',1798617422153597,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/finished',3,'WorkflowFinished',1798617422231325,1,'{}');
INSERT INTO "quiesce_log" VALUES('default/interrupted',1,'WorkflowSubmitted',1798617422455500,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/interrupted',2,'ExecutionStarted',1798617422455500,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/interrupted',3,'WorkflowInterrupted',1798617422572136,1,'{"interruptedAt":"2026-12-30T07:57:02.572136Z","reason":"DeadlineBreach","generationId":"01a2c5f3-d925-71af-ac61-9230a9d72db4","lastActivityId":"gate","lastActivityNodeId":"ship/gate","ingressSourceName":null,"burstDuration":0.114812}');
INSERT INTO "quiesce_log" VALUES('default/limited-0',1,'WorkflowSubmitted',1798617422427344,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/limited-0',2,'ExecutionStarted',1798617422427344,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/limited-0',3,'WorkflowSuspended',1798617422443443,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('default/limited-1',1,'WorkflowSubmitted',1798617422439000,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/limited-2',1,'WorkflowSubmitted',1798617422443443,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/paused',1,'WorkflowSubmitted',1798617422315373,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/paused',2,'ExecutionStarted',1798617422315373,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/paused',3,'WorkflowSuspended',1798617422320951,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('default/paused',4,'WorkflowPaused',1798617422410849,1,'{}');
INSERT INTO "quiesce_log" VALUES('default/pending',1,'WorkflowSubmitted',1798617422921258,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/retrying',1,'WorkflowSubmitted',1798617422266008,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/retrying',2,'ExecutionStarted',1798617422266008,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/retrying',3,'StepFailed',1798617422272695,1,'{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":true}');
INSERT INTO "quiesce_log" VALUES('default/retrying',4,'WorkflowSuspended',1798617422274128,1,'{"waitingFor":["call"]}');
INSERT INTO "quiesce_log" VALUES('default/schedule:sync:f6cad37b',1,'WorkflowSubmitted',1798617422449931,0,'{"source":"scheduling.cron"}');
INSERT INTO "quiesce_log" VALUES('default/schedule:sync:f6cad37b',2,'ScheduleFired',1798617422449931,0,'{"id":"01a2c5f3-da73-70d1-8bcb-11c9244b6712","schedule":"sync","scheduledAt":"2026-12-30T07:57:02.449931Z","manual":true}');
INSERT INTO "quiesce_log" VALUES('default/schedule:sync:f6cad37b',3,'ExecutionStarted',1798617422449931,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/schedule:sync:f6cad37b',4,'FiringFinished',1798617422458216,1,'{"firingId":"01a2c5f3-da73-70d1-8bcb-11c9244b6712","status":"Finished"}');
INSERT INTO "quiesce_log" VALUES('default/sleeping',1,'WorkflowSubmitted',1798617422252172,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/sleeping',2,'ExecutionStarted',1798617422252172,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/sleeping',3,'WorkflowSuspended',1798617422257610,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('default/waiting',1,'WorkflowSubmitted',1798617422299058,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/waiting',2,'ExecutionStarted',1798617422299058,1,'{"node":"01a2c5f3-d925-71af-ac61-9230a9d72db4"}');
INSERT INTO "quiesce_log" VALUES('default/waiting',3,'WorkflowSuspended',1798617422304356,1,'{"waitingFor":["first"]}');
INSERT INTO "quiesce_log" VALUES('default/waiting',4,'SignalReceived',1798617422313516,1,'{"name":"second","source":null,"buffered":false}');
INSERT INTO "quiesce_log" VALUES('since-1.1/1d40c327ddf2bc882027ef7f6fb5cfc0',1,'WorkflowSubmitted',1798617422761177,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/1d40c327ddf2bc882027ef7f6fb5cfc0',2,'ExecutionStarted',1798617422761177,1,'{"node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/1d40c327ddf2bc882027ef7f6fb5cfc0',3,'WorkflowSuspended',1798617422768174,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('since-1.1/1d40c327ddf2bc882027ef7f6fb5cfc0',4,'WorkflowPaused',1798617422777403,1,'{}');
INSERT INTO "quiesce_log" VALUES('since-1.1/7577442b06f9c13a9f4aae67c4744ff7',1,'WorkflowSubmitted',1798617422761177,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/7577442b06f9c13a9f4aae67c4744ff7',2,'ExecutionStarted',1798617422761177,1,'{"node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/7577442b06f9c13a9f4aae67c4744ff7',3,'WorkflowSuspended',1798617422768174,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('since-1.1/7577442b06f9c13a9f4aae67c4744ff7',4,'WorkflowPaused',1798617422777403,1,'{}');
INSERT INTO "quiesce_log" VALUES('since-1.1/broken',1,'WorkflowSubmitted',1798617422852492,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/broken',2,'ExecutionStarted',1798617422852492,1,'{"node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/broken',3,'WorkflowFaulted',1798617422855488,1,'{"errorType":"PermanentError","message":"out of stock","handlerId":"fault:broken:e8402d264d60a93f"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/chat',1,'WorkflowSubmitted',1798617422661766,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/chat',2,'ExecutionStarted',1798617422661766,1,'{"node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/chat',3,'SignalReceived',1798617422675997,1,'{"name":"message","source":null,"buffered":false}');
INSERT INTO "quiesce_log" VALUES('since-1.1/chat',4,'SignalReceived',1798617422693031,1,'{"name":"message","source":null,"buffered":false}');
INSERT INTO "quiesce_log" VALUES('since-1.1/debounced-3',1,'WorkflowSubmitted',1798617422754583,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/debounced-3',2,'SubmissionDebounced',1798617422756844,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/export-a',1,'WorkflowSubmitted',1798617422808494,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/export-a',2,'ExecutionStarted',1798617422808494,1,'{"node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/export-b',1,'WorkflowSubmitted',1798617422819116,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/fault:broken:e8402d264d60a93f',1,'WorkflowSubmitted',1798617422855488,0,'{"source":"on_fault"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/fault:broken:e8402d264d60a93f',2,'ExecutionStarted',1798617422855488,1,'{"node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/fault:broken:e8402d264d60a93f',3,'WorkflowSuspended',1798617422860216,1,'{"waitingFor":["later"]}');
INSERT INTO "quiesce_log" VALUES('since-1.1/fork',1,'WorkflowSubmitted',1798617422732628,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/fork',2,'WorkflowForked',1798617422732628,1,'{"forkedFrom":"original","fromStep":"nap"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/fork',3,'ExecutionStarted',1798617422732628,2,'{"node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/fork',4,'WorkflowSuspended',1798617422742369,2,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('since-1.1/held',1,'WorkflowSubmitted',1798617422822011,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/held',2,'ExecutionStarted',1798617422822011,1,'{"node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/held',3,'WorkflowSuspended',1798617422825715,1,'{"waitingFor":["go"]}');
INSERT INTO "quiesce_log" VALUES('since-1.1/held',4,'SignalReceived',1798617422836484,1,'{"name":"go","source":null,"buffered":false}');
INSERT INTO "quiesce_log" VALUES('since-1.1/held',5,'WorkflowWoken',1798617422836484,1,'{"cause":"signal"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/held',6,'ExecutionStarted',1798617422836484,2,'{"node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/held',7,'CodeMismatch',1798617422840959,2,'{"name":"count","node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357","errorType":"InvalidValue","message":"the result of step ''count'' does not fit its type: Input should be a valid array","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/execution/steps/attempts.py\", line 54, in recorded_result\n    return step.codec.decode(text, step.result_label)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/codec/codec.py\", line 250, in decode\n    raise InvalidValue(f\"{what} does not fit its type: {describe_problems(error)}\") from None\nquiesce.model.errors.InvalidValue: the result of step ''count'' does not fit its type: Input should be a valid array\n"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/job',1,'WorkflowSubmitted',1798617422759471,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/job',2,'ExecutionStarted',1798617422759471,1,'{"node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/job',3,'WorkflowSuspended',1798617422766676,1,'{"waitingFor":["race"]}');
INSERT INTO "quiesce_log" VALUES('since-1.1/job',4,'WorkflowPaused',1798617422774233,1,'{}');
INSERT INTO "quiesce_log" VALUES('since-1.1/original',1,'WorkflowSubmitted',1798617422718067,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/original',2,'ExecutionStarted',1798617422718067,1,'{"node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/original',3,'WorkflowSuspended',1798617422721629,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('since-1.1/throttled',1,'WorkflowSubmitted',1798617422792216,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('since-1.1/throttled',2,'ExecutionStarted',1798617422792216,1,'{"node":"01a2c5f3-db2e-77d3-b753-4ec2d324d357"}');
INSERT INTO "quiesce_log" VALUES('since-1.1/throttled',3,'WorkflowSuspended',1798617422799923,1,'{"waitingFor":["call-1"]}');
CREATE TABLE quiesce_mismatches (
	instance TEXT NOT NULL, 
	id BIGINT NOT NULL, 
	scope TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	execution BIGINT NOT NULL, 
	tried_by TEXT NOT NULL, 
	wait TEXT, 
	wait_epoch BIGINT, 
	wait_started_at BIGINT, 
	signal TEXT, 
	PRIMARY KEY (instance, id)
);
INSERT INTO "quiesce_mismatches" VALUES('since-1.1/held',0,'since-1.1',1798617422840959,2,'["01a2c5f3-db2e-77d3-b753-4ec2d324d357"]',NULL,NULL,NULL,NULL);
CREATE TABLE quiesce_nodes (
	id TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	hostname TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	started_at BIGINT NOT NULL, 
	lease BIGINT NOT NULL, 
	workflows TEXT NOT NULL, 
	schedules TEXT NOT NULL, 
	seen_at BIGINT NOT NULL, 
	reason TEXT NOT NULL, 
	active INTEGER NOT NULL, 
	control_version BIGINT NOT NULL, 
	recoverables TEXT NOT NULL, 
	forced BOOLEAN NOT NULL, 
	outcome TEXT, 
	force_request TEXT, abandoned_threads INTEGER, max_cycles INTEGER, oldest_cycles TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "quiesce_nodes" VALUES('01a2c5f3-db0e-740c-bbb6-257590de6fda','default','node',29237,1798617422611824,2000000,'[["ship",1],["saga",1],["family",1],["limited",1],["sync",1]]','{"sync":"36c9eb6093c1d9ca85ea24a7ef881724"}',1798617422893506,'AdministrativePause',1,2,'[{"name":"internal.orphaned-executions","lastRunAt":"2026-12-30T07:57:02.630881Z","lastError":null},{"name":"internal.stray-executions","lastRunAt":"2026-12-30T07:57:02.637299Z","lastError":null},{"name":"internal.ended-keys","lastRunAt":"2026-12-30T07:57:02.641324Z","lastError":null},{"name":"internal.abandoned-locks","lastRunAt":null,"lastError":null},{"name":"internal.won-races","lastRunAt":null,"lastError":null},{"name":"internal.job-changes","lastRunAt":"2026-12-30T07:57:02.631901Z","lastError":null},{"name":"internal.retention","lastRunAt":null,"lastError":null},{"name":"internal.zero-retention","lastRunAt":"2026-12-30T07:57:02.625607Z","lastError":null}]',0,NULL,NULL,0,100,'[{"instanceId":"compensating","workflow":"saga","step":"refund","startedAt":"2026-12-30T07:57:02.879491Z","source":null}]');
INSERT INTO "quiesce_nodes" VALUES('01a2c5f3-db2e-77d3-b753-4ec2d324d357','since-1.1','node',29237,1798617422652556,2000000,'[["chat",1],["nap",1],["racing",1],["throttled",1],["export",1],["changed",1],["alert",1],["broken",1]]','{}',1798617422671700,'None',0,0,'[{"name":"internal.orphaned-executions","lastRunAt":null,"lastError":null},{"name":"internal.stray-executions","lastRunAt":null,"lastError":null},{"name":"internal.ended-keys","lastRunAt":null,"lastError":null},{"name":"internal.abandoned-locks","lastRunAt":null,"lastError":null},{"name":"internal.won-races","lastRunAt":null,"lastError":null},{"name":"internal.job-changes","lastRunAt":null,"lastError":null},{"name":"internal.retention","lastRunAt":null,"lastError":null},{"name":"internal.zero-retention","lastRunAt":null,"lastError":null}]',0,NULL,NULL,0,100,'[]');
CREATE TABLE quiesce_positions (
	scope TEXT NOT NULL, 
	position BIGINT NOT NULL, 
	writer TEXT NOT NULL, 
	PRIMARY KEY (scope, position, writer)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_positions" VALUES('default',1798617422153597,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422238086,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422252172,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422266008,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422279208,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422299058,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422313516,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422315373,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422425033,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422427346,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422439000,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422443443,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422449931,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422455500,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422467902,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422478807,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422488160,'01a2c5f3-d928-763c-bcd6-4e8b0aea7ac4');
INSERT INTO "quiesce_positions" VALUES('default',1798617422611824,'01a2c5f3-db0f-72a1-9a84-784afa2c7d20');
INSERT INTO "quiesce_positions" VALUES('default',1798617422874525,'01a2c5f3-db0f-72a1-9a84-784afa2c7d20');
INSERT INTO "quiesce_positions" VALUES('default',1798617422888405,'01a2c5f3-db0f-72a1-9a84-784afa2c7d20');
INSERT INTO "quiesce_positions" VALUES('default',1798617422921258,'01a2c5f3-db0f-72a1-9a84-784afa2c7d20');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422675997,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422693031,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422718067,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422732628,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422754583,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422756844,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422759471,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422761178,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422792216,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422794232,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422798667,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422808494,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422819116,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422822011,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422836484,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422840959,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422852492,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
INSERT INTO "quiesce_positions" VALUES('since-1.1',1798617422855488,'01a2c5f3-db2f-713b-99f1-dd37dedd70d1');
CREATE TABLE quiesce_rates (
	"key" TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	wake_at BIGINT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	starts TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "quiesce_rates" VALUES('258c8dd33ef303db01d441e5a4b3b351','default',1798621022427344,1798621022427344,'{"entries":[[1798617422427344,1]],"partner":null}');
INSERT INTO "quiesce_rates" VALUES('2f2ab33701b924d5638d19abcc7ae09f','since-1.1',1798617427819116,1798617422819116,'{"entries":[],"partner":null,"lead":"since-1.1/export-b","signature":"e87ca527"}');
INSERT INTO "quiesce_rates" VALUES('c4ee5c41245587eed427a5aa01afe9f7','since-1.1',1798617427819116,1798617422819116,'{"entries":[],"partner":"","signature":"e87ca527"}');
CREATE TABLE quiesce_receipts (
	writer TEXT NOT NULL, 
	batch BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (writer)
);
CREATE TABLE quiesce_schedules (
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	workflow TEXT NOT NULL, 
	timing TEXT NOT NULL, 
	delivery TEXT NOT NULL, 
	misfire TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	paused BOOLEAN NOT NULL, 
	cursor BIGINT NOT NULL, 
	next_at BIGINT NOT NULL, 
	last_at BIGINT, 
	last_instance TEXT, 
	template TEXT NOT NULL, job TEXT, gate TEXT, history TEXT, backfill TEXT, retry_at BIGINT, turn BIGINT, 
	PRIMARY KEY (scope, name)
);
INSERT INTO "quiesce_schedules" VALUES('default','sync','sync','@daily UTC','permanent','latest','36c9eb6093c1d9ca85ea24a7ef881724',0,1798617422123892,1798675200000000,1798617422449931,'schedule:sync:f6cad37b','{"version":1,"input":"null","keepSteps":false,"maxOutstanding":null}',NULL,'default/schedule:sync:f6cad37b',NULL,NULL,NULL,NULL);
CREATE TABLE quiesce_scopes (
	scope TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	paused_at BIGINT, 
	pause_reason TEXT, 
	paused_by TEXT, 
	pause_persists BOOLEAN NOT NULL, 
	pause_holds BOOLEAN NOT NULL, 
	persist_by_default BOOLEAN NOT NULL, 
	stimulus_limit INTEGER, 
	paused_workflows TEXT NOT NULL, 
	log_levels TEXT NOT NULL, paused_nodes TEXT, later_reasons TEXT, 
	PRIMARY KEY (scope)
);
INSERT INTO "quiesce_scopes" VALUES('default',2,1798617422888405,'a stored pause','program',1,0,0,NULL,'["ship"]','{}',NULL,NULL);
CREATE TABLE quiesce_signals (
	instance TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	position BIGINT NOT NULL, 
	source TEXT, 
	buffered_at BIGINT, 
	announced_at BIGINT, 
	consumed_at BIGINT, 
	payload TEXT, sent_at BIGINT, passes_on BOOLEAN, ask TEXT, 
	PRIMARY KEY (instance, "key")
);
INSERT INTO "quiesce_signals" VALUES('default/waiting','key:once','default','second',1798617422313516,NULL,NULL,1798617422313516,NULL,'null',1798617422313516,NULL,NULL);
INSERT INTO "quiesce_signals" VALUES('since-1.1/chat','key:once','since-1.1','message',1798617422675997,NULL,NULL,1798617422682982,1798617422682982,NULL,1798617422675997,NULL,'e2fd44b5ea281a66d680671e8b2fb680');
INSERT INTO "quiesce_signals" VALUES('since-1.1/chat','id:01a2c5f3-db65-7743-8b40-77f307b358f8','since-1.1','message',1798617422693031,NULL,NULL,1798617422693031,NULL,'"bye"',1798617422693031,1,NULL);
INSERT INTO "quiesce_signals" VALUES('since-1.1/held','id:01a2c5f3-dbf4-762e-a292-8f3cc882cee2','since-1.1','go',1798617422836484,NULL,NULL,1798617422836484,NULL,'null',1798617422836484,NULL,NULL);
CREATE TABLE quiesce_steps (
	instance TEXT NOT NULL, 
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	status TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	execution BIGINT NOT NULL, 
	due_at BIGINT, 
	started_at BIGINT NOT NULL, 
	recorded_at BIGINT NOT NULL, 
	size INTEGER NOT NULL, 
	error TEXT, 
	value TEXT, follows TEXT, signal_check TEXT, reply_to TEXT, 
	PRIMARY KEY (instance, name)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_steps" VALUES('default/4e3711da21c9dc658003021749543662','call','step','Failed',1,1,NULL,1798617422454556,1798617422456761,0,'{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}',NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/4e3711da21c9dc658003021749543662','pack','step','Succeeded',1,1,NULL,1798617422436611,1798617422438384,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/4e3711da21c9dc658003021749543662','remember-key','step','Succeeded',1,1,NULL,1798617422442291,1798617422449172,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/5f54754b4658e97a54a74fb0b9e649b6','pack','step','Succeeded',1,1,NULL,1798617422480316,1798617422481021,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/5f54754b4658e97a54a74fb0b9e649b6','remember-key','step','Succeeded',1,1,NULL,1798617422482538,1798617422486842,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/cancelled','first','wait','Waiting',0,1,NULL,1798617422283672,1798617422283705,9,NULL,'["first"]',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/cancelled','pack','step','Succeeded',1,1,NULL,1798617422280406,1798617422281022,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/cancelled','remember-key','step','Succeeded',1,1,NULL,1798617422282012,1798617422283018,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/compensating','charge','step','Succeeded',1,1,NULL,1798617422876022,1798617422876601,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/compensating','refund','compensation','Armed',0,1,NULL,1798617422877541,1798617422877541,1,NULL,'1','charge',NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/d6edc886be3fba05c1b5cd2172bb8d1f','nap','sleep','Waiting',0,1,1798703822493002,1798617422492735,1798617422492776,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/d6edc886be3fba05c1b5cd2172bb8d1f','pack','step','Succeeded',1,1,NULL,1798617422489787,1798617422490309,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/d6edc886be3fba05c1b5cd2172bb8d1f','remember-key','step','Succeeded',1,1,NULL,1798617422491098,1798617422492111,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/family','parcels','children','Waiting',0,2,NULL,1798617422478580,1798617422478594,45,NULL,'{"family":"91d13c6c0df2c98ae7801d7f49fbcc70"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/family','stages','children','Failed',0,2,NULL,1798617422426707,1798617422475483,303,'{"type":"ChildFailed","message":"4e3711da21c9dc658003021749543662 is Faulted","traceback":null,"calls":[]}','{"family":"af1341e6867ce6c8deca23de4fc06ad2","count":2,"failures":{"0":["4e3711da21c9dc658003021749543662","Faulted","StepFailed","step ''call'' failed with ConnectionError: closed"],"1":["1348ae089bc351e73e0df8ac0842552e","Unreachable","Unreachable","the instance is Unreachable"]},"results":[null,null]}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/faulted','call','step','Failed',1,1,NULL,1798617422242878,1798617422244847,0,'{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}',NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/faulted','pack','step','Succeeded',1,1,NULL,1798617422239399,1798617422240274,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/faulted','remember-key','step','Succeeded',1,1,NULL,1798617422241120,1798617422242223,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/finished','pack','step','Succeeded',1,1,NULL,1798617422187788,1798617422193565,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/finished','remember-key','step','Succeeded',1,1,NULL,1798617422212484,1798617422226412,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/interrupted','pack','step','Succeeded',1,1,NULL,1798617422457190,1798617422459052,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/interrupted','remember-key','step','Succeeded',1,1,NULL,1798617422466791,1798617422474590,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/limited-0','nap','sleep','Waiting',0,1,1798703822439000,1798617422436699,1798617422436745,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/paused','nap','sleep','Waiting',0,1,1798703822320057,1798617422319798,1798617422319839,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/paused','pack','step','Succeeded',1,1,NULL,1798617422316455,1798617422317282,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/paused','remember-key','step','Succeeded',1,1,NULL,1798617422318135,1798617422319154,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/retrying','call','step','Retrying',1,1,1798621022272695,1798617422270846,1798617422272494,0,'{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}',NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/retrying','pack','step','Succeeded',1,1,NULL,1798617422267414,1798617422268303,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/retrying','remember-key','step','Succeeded',1,1,NULL,1798617422269079,1798617422270139,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/sleeping','nap','sleep','Waiting',0,1,1798703822256713,1798617422256503,1798617422256541,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/sleeping','pack','step','Succeeded',1,1,NULL,1798617422253328,1798617422253924,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/sleeping','remember-key','step','Succeeded',1,1,NULL,1798617422254846,1798617422255781,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/waiting','first','wait','Waiting',0,1,NULL,1798617422303221,1798617422303257,9,NULL,'["first"]',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/waiting','pack','step','Succeeded',1,1,NULL,1798617422300112,1798617422300688,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/waiting','remember-key','step','Succeeded',1,1,NULL,1798617422301662,1798617422302583,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/1d40c327ddf2bc882027ef7f6fb5cfc0','before','step','Succeeded',1,1,NULL,1798617422763622,1798617422764323,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/1d40c327ddf2bc882027ef7f6fb5cfc0','nap','sleep','Waiting',0,1,1798703822766676,1798617422766289,1798617422766304,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/7577442b06f9c13a9f4aae67c4744ff7','before','step','Succeeded',1,1,NULL,1798617422763528,1798617422764137,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/7577442b06f9c13a9f4aae67c4744ff7','nap','sleep','Waiting',0,1,1801209422766676,1798617422766220,1798617422766251,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/chat','first','wait','Succeeded',0,1,NULL,1798617422673565,1798617422682503,33,NULL,'{"name":"message","payload":"hi"}',NULL,'accepted',NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/fault:broken:e8402d264d60a93f','later','sleep','Waiting',0,1,1798621022859189,1798617422858773,1798617422858811,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/fork','before','step','Succeeded',1,1,NULL,1798617422719176,1798617422719604,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/fork','nap','sleep','Waiting',0,2,1798790222741090,1798617422740648,1798617422740689,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/held','count','step','Succeeded',1,1,NULL,1798617422823290,1798617422823525,1,NULL,'3',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/held','go','wait','Waiting',0,1,NULL,1798617422824510,1798617422824539,6,NULL,'["go"]',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/job','race','children','Waiting',0,1,NULL,1798617422760709,1798617422760730,50,NULL,'{"family":"race:802c33fe4e29d741be691faade33001e"}',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/original','before','step','Succeeded',1,1,NULL,1798617422719176,1798617422719604,4,NULL,'null',NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/original','nap','sleep','Waiting',0,1,1798703822720747,1798617422720544,1798617422720579,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('since-1.1/throttled','call-0','step','Succeeded',1,1,NULL,1798617422797109,1798617422797345,4,NULL,'null',NULL,NULL,NULL);
CREATE TABLE quiesce_stops (
	node TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	instance TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (node, created_at, instance)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_stops" VALUES('01a2c5f3-d925-71af-ac61-9230a9d72db4',1798617422455500,'default/interrupted','default',1798617422572136);
CREATE TABLE quiesce_stored_schedules (
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	workflow TEXT NOT NULL, 
	timing TEXT NOT NULL, 
	delivery TEXT NOT NULL, 
	misfire TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	paused BOOLEAN NOT NULL, 
	cursor BIGINT NOT NULL, 
	next_at BIGINT NOT NULL, 
	last_at BIGINT, 
	last_instance TEXT, 
	template TEXT NOT NULL, job TEXT, gate TEXT, history TEXT, backfill TEXT, retry_at BIGINT, turn BIGINT, 
	PRIMARY KEY (scope, name)
);
INSERT INTO "quiesce_stored_schedules" VALUES('since-1.1','stored','nap','0 9 1 1 * Asia/Tokyo','occurrence','latest','3ff78b15f15230f06bf16485aeca3ab7',0,1798617422869954,1798761600000000,NULL,NULL,'{"version":0,"input":"0","keepSteps":false,"maxOutstanding":null,"carried":"{\"tenant\":\"acme\"}"}',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE quiesce_stream_attempts (
	instance TEXT NOT NULL, 
	epoch BIGINT NOT NULL, 
	step TEXT NOT NULL, 
	stream TEXT NOT NULL, 
	first_offset BIGINT, 
	kept BIGINT, 
	PRIMARY KEY (instance, epoch, step, stream)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_stream_attempts" VALUES('since-1.1/chat',0,'answer','tokens',1,NULL);
CREATE TABLE quiesce_stream_chunks (
	instance TEXT NOT NULL, 
	stream TEXT NOT NULL, 
	last_offset BIGINT NOT NULL, 
	step TEXT NOT NULL, 
	item_count INTEGER NOT NULL, 
	size BIGINT NOT NULL, 
	retracts_after BIGINT, 
	lines TEXT NOT NULL, 
	PRIMARY KEY (instance, stream, last_offset)
);
INSERT INTO "quiesce_stream_chunks" VALUES('since-1.1/chat','tokens',2,'answer',2,13,NULL,'"hello"
"void"');
CREATE TABLE quiesce_streams (
	instance TEXT NOT NULL, 
	name TEXT NOT NULL, 
	last_offset BIGINT NOT NULL, 
	item_count BIGINT NOT NULL, 
	size BIGINT NOT NULL, 
	largest BIGINT NOT NULL, 
	revision BIGINT NOT NULL, 
	PRIMARY KEY (instance, name)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_streams" VALUES('since-1.1/chat','tokens',2,2,13,13,1);
CREATE TABLE quiesce_throttle_waiters (
	id TEXT NOT NULL, 
	line TEXT, 
	position BIGINT NOT NULL, 
	instance TEXT NOT NULL, 
	step TEXT NOT NULL, 
	run TEXT NOT NULL, 
	declined_in BIGINT, 
	concurrency INTEGER, 
	rate INTEGER, 
	period BIGINT NOT NULL, 
	PRIMARY KEY (id)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_throttle_waiters" VALUES('bca0459338d82dc1d6b99e38c5478e5b','73c07650a2ded92cd69689de6e160b65',1798617422798667,'since-1.1/throttled','call-1','1798617422792216/0/',NULL,NULL,1,3600000000);
CREATE TABLE quiesce_throttles (
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	wake_at BIGINT NOT NULL, 
	unserved_since BIGINT, 
	state TEXT NOT NULL, 
	PRIMARY KEY (scope, name)
);
INSERT INTO "quiesce_throttles" VALUES('since-1.1','crm',1798621022797552,NULL,'[0,3600000000,1798617422794232,[[1798617422797552,1]],{"73c07650a2ded92cd69689de6e160b65":["throttled",1]},{},[]]');
CREATE TABLE quiesce_ticks (
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (scope, name)
);
INSERT INTO "quiesce_ticks" VALUES('default','internal.abandoned-locks',1798617420000000);
INSERT INTO "quiesce_ticks" VALUES('default','internal.won-races',1798617420000000);
INSERT INTO "quiesce_ticks" VALUES('default','internal.retention',1798617420000000);
INSERT INTO "quiesce_ticks" VALUES('since-1.1','internal.abandoned-locks',1798617420000000);
INSERT INTO "quiesce_ticks" VALUES('since-1.1','internal.won-races',1798617420000000);
INSERT INTO "quiesce_ticks" VALUES('since-1.1','internal.retention',1798617420000000);
CREATE TABLE quiesce_variables (
	instance TEXT NOT NULL, 
	name TEXT NOT NULL, 
	updated_at BIGINT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (instance, name)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_variables" VALUES('default/4e3711da21c9dc658003021749543662','key',1798617422443444,'"af785fab7c4e7a8319542852a287a578"');
INSERT INTO "quiesce_variables" VALUES('default/5f54754b4658e97a54a74fb0b9e649b6','key',1798617422485486,'"6f542de3a868ed253be020bb0e420b4d"');
INSERT INTO "quiesce_variables" VALUES('default/cancelled','key',1798617422282433,'"e149172df531202cb14278bbf3553edb"');
INSERT INTO "quiesce_variables" VALUES('default/d6edc886be3fba05c1b5cd2172bb8d1f','key',1798617422491520,'"305cc50695cd7febc46d942bf6771cb2"');
INSERT INTO "quiesce_variables" VALUES('default/faulted','key',1798617422241628,'"b70e39a6799bdc405d4afea41cb023c2"');
INSERT INTO "quiesce_variables" VALUES('default/finished','key',1798617422214729,'"1a5a8fddd745c42ae8a1f6f68d27f3d4"');
INSERT INTO "quiesce_variables" VALUES('default/interrupted','key',1798617422467902,'"869e6b0c0178c5d6257b27bfc9aa769d"');
INSERT INTO "quiesce_variables" VALUES('default/paused','key',1798617422318556,'"4ea8868e370e9c18ba32215f42af6f75"');
INSERT INTO "quiesce_variables" VALUES('default/retrying','key',1798617422269530,'"343843e97b2465417eeb0913bdf1d710"');
INSERT INTO "quiesce_variables" VALUES('default/schedule:sync:f6cad37b','watermark',1798617422455500,'1');
INSERT INTO "quiesce_variables" VALUES('default/sleeping','key',1798617422255257,'"010299e76403b56ad2b19a9f1d1c9144"');
INSERT INTO "quiesce_variables" VALUES('default/waiting','key',1798617422302081,'"4e88f17447481d7408e2f71b066954fd"');
CREATE TABLE quiesce_workflows (
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	retention BIGINT, 
	failed_retention BIGINT, 
	PRIMARY KEY (scope, name)
);
INSERT INTO "quiesce_workflows" VALUES('default','family',NULL,NULL);
INSERT INTO "quiesce_workflows" VALUES('default','limited',NULL,NULL);
INSERT INTO "quiesce_workflows" VALUES('default','saga',NULL,NULL);
INSERT INTO "quiesce_workflows" VALUES('default','ship',NULL,NULL);
INSERT INTO "quiesce_workflows" VALUES('default','sync',NULL,NULL);
INSERT INTO "quiesce_workflows" VALUES('since-1.1','alert',NULL,NULL);
INSERT INTO "quiesce_workflows" VALUES('since-1.1','broken',NULL,NULL);
INSERT INTO "quiesce_workflows" VALUES('since-1.1','changed',NULL,NULL);
INSERT INTO "quiesce_workflows" VALUES('since-1.1','chat',NULL,NULL);
INSERT INTO "quiesce_workflows" VALUES('since-1.1','export',NULL,NULL);
INSERT INTO "quiesce_workflows" VALUES('since-1.1','nap',NULL,NULL);
INSERT INTO "quiesce_workflows" VALUES('since-1.1','racing',NULL,NULL);
INSERT INTO "quiesce_workflows" VALUES('since-1.1','throttled',NULL,NULL);
CREATE INDEX quiesce_instances_by_age ON quiesce_instances (scope, created_at);
CREATE INDEX quiesce_instances_by_end ON quiesce_instances (scope, finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX quiesce_instances_by_family ON quiesce_instances (family, ordinal) WHERE family IS NOT NULL;
CREATE INDEX quiesce_instances_by_parent ON quiesce_instances (parent, created_at) WHERE parent IS NOT NULL;
CREATE INDEX quiesce_instances_by_status ON quiesce_instances (scope, status, workflow, created_at);
CREATE INDEX quiesce_instances_interrupted ON quiesce_instances (scope, created_at) WHERE interruptions > 0;
CREATE INDEX quiesce_instances_limited ON quiesce_instances (concurrency_key) WHERE concurrency_key IS NOT NULL AND node IS NOT NULL;
CREATE INDEX quiesce_instances_live_family ON quiesce_instances (family, ordinal) WHERE family IS NOT NULL AND finished_at IS NULL;
CREATE INDEX quiesce_instances_ordered ON quiesce_instances (order_key, turn) WHERE order_key IS NOT NULL AND finished_at IS NULL;
CREATE INDEX quiesce_instances_outstanding ON quiesce_instances (schedule) WHERE schedule IS NOT NULL AND finished_at IS NULL;
CREATE INDEX quiesce_instances_owned ON quiesce_instances (node) WHERE node IS NOT NULL;
CREATE INDEX quiesce_instances_queued ON quiesce_instances (queue, priority DESC, position) WHERE queue IS NOT NULL;
CREATE INDEX quiesce_instances_timed ON quiesce_instances (scope, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX quiesce_signals_buffered ON quiesce_signals (scope, position) WHERE buffered_at IS NOT NULL;
CREATE INDEX quiesce_signals_consumed ON quiesce_signals (scope, consumed_at) WHERE consumed_at IS NOT NULL;
CREATE INDEX quiesce_signals_inbox ON quiesce_signals (instance, name, position) WHERE consumed_at IS NULL;
CREATE INDEX quiesce_signals_unannounced ON quiesce_signals (scope, position) WHERE announced_at IS NULL;
CREATE INDEX quiesce_rates_timed ON quiesce_rates (scope, wake_at);
CREATE VIEW quiesce_steps_view AS SELECT
            i.scope, i.id AS instance_id, s.name, s.kind, s.status, s.attempts, s.execution,
            CASE WHEN s.status = 'Succeeded' THEN s.value END AS result,
            json_remove(s.error, '$.calls') AS error, datetime(s.due_at / 1000000, 'unixepoch') || printf('.%06d', s.due_at % 1000000) AS due_at,
            datetime(s.started_at / 1000000, 'unixepoch') || printf('.%06d', s.started_at % 1000000) AS started_at, datetime(s.recorded_at / 1000000, 'unixepoch') || printf('.%06d', s.recorded_at % 1000000) AS recorded_at
        FROM quiesce_steps AS s JOIN quiesce_instances AS i ON i.key = s.instance;
CREATE VIEW quiesce_checkpoints_view AS SELECT
            i.scope, i.id AS instance_id, v.name, v.value AS value,
            datetime(v.updated_at / 1000000, 'unixepoch') || printf('.%06d', v.updated_at % 1000000) AS updated_at
        FROM quiesce_variables AS v JOIN quiesce_instances AS i ON i.key = v.instance;
CREATE VIEW quiesce_log_view AS SELECT
            i.scope, i.id AS instance_id, l.number, l.event, datetime(l.at / 1000000, 'unixepoch') || printf('.%06d', l.at % 1000000) AS at, l.execution,
            l.payload AS payload
        FROM quiesce_log AS l JOIN quiesce_instances AS i ON i.key = l.instance;
CREATE INDEX quiesce_labels_by_value ON quiesce_labels (name, value, scope, created_at);
CREATE VIEW quiesce_labels_view AS SELECT l.scope, i.id AS instance_id, l.name, l.value FROM quiesce_labels AS l JOIN quiesce_instances AS i ON i.key = l.instance AND i.created_at = l.created_at;
CREATE INDEX quiesce_stops_by_instance ON quiesce_stops (instance);
CREATE INDEX quiesce_stops_by_age ON quiesce_stops (scope, at);
CREATE INDEX quiesce_mismatches_by_number ON quiesce_mismatches (scope, number);
CREATE INDEX quiesce_keys_by_instance ON quiesce_keys (instance);
CREATE INDEX quiesce_keys_by_name ON quiesce_keys (scope, submission_key, created_at);
CREATE INDEX quiesce_aliases_by_instance ON quiesce_aliases (instance);
CREATE INDEX quiesce_aliases_by_age ON quiesce_aliases (scope, at);
CREATE INDEX quiesce_asks_by_instance ON quiesce_asks (instance);
CREATE INDEX quiesce_asks_by_age ON quiesce_asks (scope, updated_at);
CREATE INDEX quiesce_fair_places_by_line ON quiesce_fair_places (line, position);
CREATE INDEX quiesce_fair_places_by_lane ON quiesce_fair_places (lane, position);
CREATE INDEX quiesce_fair_clocks_by_age ON quiesce_fair_clocks (scope, at);
CREATE INDEX quiesce_schedules_due ON quiesce_schedules (scope, workflow, coalesce(retry_at, CASE WHEN backfill IS NOT NULL THEN 0 WHEN NOT paused THEN next_at END));
CREATE INDEX quiesce_schedules_by_cursor ON quiesce_schedules (scope, cursor);
CREATE INDEX quiesce_schedules_by_gate ON quiesce_schedules (gate) WHERE gate IS NOT NULL;
CREATE INDEX quiesce_schedules_waiting ON quiesce_schedules (scope, name) WHERE retry_at IS NOT NULL;
CREATE INDEX quiesce_stored_schedules_due ON quiesce_stored_schedules (scope, workflow, coalesce(retry_at, CASE WHEN backfill IS NOT NULL THEN 0 WHEN NOT paused THEN next_at END));
CREATE INDEX quiesce_stored_schedules_by_cursor ON quiesce_stored_schedules (scope, cursor);
CREATE INDEX quiesce_stored_schedules_by_gate ON quiesce_stored_schedules (gate) WHERE gate IS NOT NULL;
CREATE INDEX quiesce_stored_schedules_waiting ON quiesce_stored_schedules (scope, name) WHERE retry_at IS NOT NULL;
CREATE VIEW quiesce_schedules_view AS
        
            SELECT s.scope, s.name, s.workflow, s.timing,
                CASE WHEN s.delivery = 'job' THEN 'permanent' ELSE s.delivery END AS delivery, s.misfire, s.paused,
                EXISTS (
                    SELECT 1 FROM quiesce_nodes AS n
                    WHERE n.scope = s.scope AND n.reason IN ('None', 'AdministrativePause')
                        AND n.seen_at + n.lease > strftime('%s', 'now') * 1000000 AND EXISTS (SELECT 1 FROM json_each(n.schedules) WHERE key = s.name)
                ) AS active,
                datetime(s.next_at / 1000000, 'unixepoch') || printf('.%06d', s.next_at % 1000000) AS next_firing_at, datetime(s.last_at / 1000000, 'unixepoch') || printf('.%06d', s.last_at % 1000000) AS last_firing_at,
                s.last_instance AS last_instance_id, FALSE AS "stored",
                CASE WHEN s.delivery = 'job' THEN s.job END AS job
            FROM quiesce_schedules AS s
        
        WHERE NOT EXISTS (SELECT 1 FROM quiesce_stored_schedules AS t WHERE t.scope = s.scope AND t.name = s.name)
        UNION ALL 
            SELECT s.scope, s.name, s.workflow, s.timing,
                CASE WHEN s.delivery = 'job' THEN 'permanent' ELSE s.delivery END AS delivery, s.misfire, s.paused,
                EXISTS (
                    SELECT 1 FROM quiesce_nodes AS n
                    WHERE n.scope = s.scope AND n.reason IN ('None', 'AdministrativePause')
                        AND n.seen_at + n.lease > strftime('%s', 'now') * 1000000 AND EXISTS (SELECT 1 FROM json_each(n.workflows) WHERE json_extract(value, '$[0]') = s.workflow)
                ) AS active,
                datetime(s.next_at / 1000000, 'unixepoch') || printf('.%06d', s.next_at % 1000000) AS next_firing_at, datetime(s.last_at / 1000000, 'unixepoch') || printf('.%06d', s.last_at % 1000000) AS last_firing_at,
                s.last_instance AS last_instance_id, TRUE AS "stored",
                CASE WHEN s.delivery = 'job' THEN s.job END AS job
            FROM quiesce_stored_schedules AS s;
CREATE INDEX quiesce_throttles_timed ON quiesce_throttles (scope, wake_at);
CREATE INDEX quiesce_throttles_unserved ON quiesce_throttles (scope, unserved_since) WHERE unserved_since IS NOT NULL;
CREATE INDEX quiesce_throttle_waiters_in_line ON quiesce_throttle_waiters (line, position, id) WHERE line IS NOT NULL;
CREATE INDEX quiesce_throttle_waiters_by_instance ON quiesce_throttle_waiters (instance);
CREATE VIEW quiesce_instances_view AS SELECT
            scope, id, workflow, nullif(version, 0) AS version, status,
            input AS input, result AS result, json_remove(error, '$.calls') AS error,
            substr(parent, length(scope) + 2) AS parent_id, node, source, priority, executions, interruptions,
            (
            SELECT json_group_array(json_object(
                'name', json_extract(value, '$[0]'), 'kind', CASE WHEN json_array_length(value) > 5 THEN 'throttle' ELSE json_extract(value, '$[1]') END,
                'signals', json_extract(value, '$[2]'), 'until', replace(datetime(json_extract(value, '$[3]') / 1000000, 'unixepoch') || printf('.%06d', json_extract(value, '$[3]') % 1000000), ' ', 'T') || 'Z'
            )) FROM json_each(waiting_for)
        ) AS waiting_for,
            CASE
                WHEN status = 'Pending' AND held_by IS NULL AND position >= 1152921504606846976 THEN 'code'
                WHEN status IN ('Pending', 'Interrupted') THEN held_by
            END AS held_by,
            ending IS NOT NULL AND finished_at IS NULL AS compensating,
            progress AS progress, json_remove(firing, '$.permanent', '$.keepSteps') AS firing,
            datetime(created_at / 1000000, 'unixepoch') || printf('.%06d', created_at % 1000000) AS created_at, datetime(updated_at / 1000000, 'unixepoch') || printf('.%06d', updated_at % 1000000) AS updated_at,
            datetime(finished_at / 1000000, 'unixepoch') || printf('.%06d', finished_at % 1000000) AS finished_at,
            (
                SELECT json_group_object(l.name, l.value) FROM quiesce_labels AS l
                WHERE l.instance = quiesce_instances.key AND l.created_at = quiesce_instances.created_at
            ) AS labels,
            forked_from, submission_key AS "key"
        FROM quiesce_instances;
COMMIT;
