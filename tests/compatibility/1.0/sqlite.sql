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
INSERT INTO "quiesce_alembic_version" VALUES('0001');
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
INSERT INTO "quiesce_audit" VALUES('default',1,'InstanceCancelRequested',1798211819075453,'program','{"id":"cancelled","reason":null,"force":false}');
INSERT INTO "quiesce_audit" VALUES('default',2,'InstancePauseRequested',1798211819195167,'operator','{"id":"paused","reason":null}');
INSERT INTO "quiesce_audit" VALUES('default',3,'ScheduleTriggerRequested',1798211819243373,'operator','{"schedule":"sync","id":"schedule:sync:f6cad37b","reason":null}');
INSERT INTO "quiesce_audit" VALUES('default',4,'WorkflowPauseRequested',1798211819315553,'operator','{"workflow":"ship","reason":null}');
INSERT INTO "quiesce_audit" VALUES('default',5,'DrainCompleted',1798211819400663,'quiesce','{"trigger":"HostStopSignal","overallResult":"DeadlineExceeded","startedAt":"2026-12-25T15:16:59.333408Z","completedAt":"2026-12-25T15:16:59.398899Z","pausePhaseDuration":0.004788,"waitPhaseDuration":0.045541,"sources":[{"name":"http.trigger","state":"Paused","lastError":null,"wasForceStopped":false},{"name":"scheduling.cron","state":"Paused","lastError":null,"wasForceStopped":false},{"name":"internal.bookmark-queue-worker","state":"Paused","lastError":null,"wasForceStopped":false}],"executionCyclesForceCancelledCount":1,"executionCyclesHandedOverCount":0,"forceCancelledInstanceIds":["interrupted"],"persistenceFailures":[]}');
INSERT INTO "quiesce_audit" VALUES('default',6,'RuntimePauseRequested',1798211819486342,'program','{"reason":"a stored pause","hold":false,"persist":true}');
CREATE TABLE quiesce_format (
	identity TEXT NOT NULL, 
	format INTEGER NOT NULL, 
	oldest_format INTEGER NOT NULL, 
	oldest_release TEXT NOT NULL, 
	PRIMARY KEY (identity)
);
INSERT INTO "quiesce_format" VALUES('6cdf614ee70243329d1f17fb145e6273',1,1,'1.0.0');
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
	input TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "quiesce_instances" VALUES('default/finished','default','finished','ship',1,'Finished',NULL,NULL,0,1798211818905591,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798211818905591,NULL,NULL,NULL,'24105546e4824327e6c3769d',1798211818905591,1798211818905591,1798211818968630,1798211818968630,NULL,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}','"end"');
INSERT INTO "quiesce_instances" VALUES('default/faulted','default','faulted','ship',1,'Faulted',NULL,NULL,0,1798211818975755,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798211818975755,NULL,NULL,NULL,'34e382cfb94027bb2ebfad2b',1798211818975755,1798211818975755,1798211818990533,1798211818990533,NULL,'{"type":"StepFailed","message":"step ''call'' failed with ConnectionError: closed","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/steps.py\", line 130, in _guarded\n    return await work()\n           ^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 153, in work\n    value = call() if is_async else await cycle.in_thread(call)\n                                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/cycle.py\", line 215, in in_thread\n    return running.result()\n           ^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/threads.py\", line 36, in job\n    outcome: Any = context.run(function, *args)\n                   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 59, in ship\n    await ctx.step(\"call\", ctx.deps.refuse)\n  File \"./quiesce/runtime/calls.py\", line 54, in tracked\n    return await run()\n           ^^^^^^^^^^^\n  File \"./quiesce/runtime/calls.py\", line 37, in run\n    return await perform(record)\n           ^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 77, in perform\n    raise StepFailed(step.name, failure.type, failure.message) from cause\nquiesce.model.errors.StepFailed: step ''call'' failed with ConnectionError: closed\n","calls":["call"]}',NULL,'"fail"');
INSERT INTO "quiesce_instances" VALUES('default/sleeping','default','sleeping','ship',1,'Suspended',NULL,NULL,0,1798211819008197,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,0,NULL,'[["nap","sleep",[],1798298219021385,null]]',1798298219021385,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798211819008197,NULL,NULL,NULL,'0bb2388cc80f97389224c151',1798211819008197,1798211819008197,1798211819022394,NULL,NULL,NULL,NULL,'"sleep"');
INSERT INTO "quiesce_instances" VALUES('default/retrying','default','retrying','ship',1,'Suspended',NULL,NULL,0,1798211819039853,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,0,NULL,'[["call","retry",[],1798215419049289,null]]',1798215419049289,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798211819039853,NULL,NULL,NULL,'edf916f660660da65a1f21d7',1798211819039853,1798211819039853,1798211819051327,NULL,NULL,NULL,NULL,'"retry"');
INSERT INTO "quiesce_instances" VALUES('default/cancelled','default','cancelled','ship',1,'Cancelled',NULL,NULL,0,1798211819055345,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798211819055345,NULL,NULL,NULL,'f3010736707aae1a39dfde0a',1798211819055345,1798211819055345,1798211819075453,1798211819075453,NULL,NULL,NULL,'"wait"');
INSERT INTO "quiesce_instances" VALUES('default/waiting','default','waiting','ship',1,'Suspended',NULL,NULL,0,1798211819079398,NULL,NULL,1,0,0,0,0,0,4,1,1,0,1,0,NULL,'[["first","signal",["first"],null,null]]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798211819079398,NULL,NULL,NULL,'f3010736707aae1a39dfde0a',1798211819079398,1798211819079398,1798211819094198,NULL,NULL,NULL,NULL,'"wait"');
INSERT INTO "quiesce_instances" VALUES('default/paused','default','paused','ship',1,'Paused',NULL,NULL,0,1798211819096377,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,0,NULL,NULL,1798298219102944,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798211819096377,NULL,NULL,NULL,'0bb2388cc80f97389224c151',1798211819096377,1798211819096377,1798211819195167,NULL,NULL,NULL,NULL,'"sleep"');
INSERT INTO "quiesce_instances" VALUES('default/family','default','family','family',1,'Suspended',NULL,NULL,0,1798211819259027,NULL,NULL,2,0,0,0,0,0,6,1,0,0,1,0,NULL,'[["parcels","children",[],null,"588a60a8c79a8da415a89af2f45436d9"]]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798211819209703,NULL,NULL,NULL,'74234e98afe7498fb5daf1f3',1798211819209703,1798211819209703,1798211819277438,NULL,NULL,NULL,NULL,'null');
INSERT INTO "quiesce_instances" VALUES('default/limited-0','default','limited-0','limited',1,'Suspended',NULL,NULL,0,1798211819212486,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,0,NULL,'[["nap","sleep",[],1798298219225829,null]]',1798298219225829,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'ba697cf6f92773583f9ca1757669ff1d','258c8dd33ef303db01d441e5a4b3b351','2591347b3ad634022a290960152cb89f',0,NULL,NULL,NULL,'5feceb66ffc86f38d952786c',1798211819212486,1798211819212486,1798211819232348,NULL,NULL,NULL,NULL,'0');
INSERT INTO "quiesce_instances" VALUES('default/0fb87f2c72086be7ba26cc68527aa4a8','default','0fb87f2c72086be7ba26cc68527aa4a8','ship',1,'Faulted',NULL,NULL,0,1798211819212487,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,0,NULL,NULL,NULL,NULL,'default/family',0,'14f56b31a71f346e59ff1cdfd99cc7de',0,0,NULL,1,0,NULL,NULL,NULL,1798211819212487,NULL,NULL,NULL,NULL,1798211819212487,1798211819212486,1798211819259027,1798211819259027,NULL,'{"type":"StepFailed","message":"step ''call'' failed with ConnectionError: closed","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/steps.py\", line 130, in _guarded\n    return await work()\n           ^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 153, in work\n    value = call() if is_async else await cycle.in_thread(call)\n                                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/cycle.py\", line 215, in in_thread\n    return running.result()\n           ^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/threads.py\", line 36, in job\n    outcome: Any = context.run(function, *args)\n                   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 59, in ship\n    await ctx.step(\"call\", ctx.deps.refuse)\n  File \"./quiesce/runtime/calls.py\", line 54, in tracked\n    return await run()\n           ^^^^^^^^^^^\n  File \"./quiesce/runtime/calls.py\", line 37, in run\n    return await perform(record)\n           ^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 77, in perform\n    raise StepFailed(step.name, failure.type, failure.message) from cause\nquiesce.model.errors.StepFailed: step ''call'' failed with ConnectionError: closed\n","calls":["call"]}',NULL,'"fail"');
INSERT INTO "quiesce_instances" VALUES('default/5012977e2bc31496902c96079912d5da','default','5012977e2bc31496902c96079912d5da','ship',1,'Unreachable',NULL,NULL,0,1798211819212488,NULL,NULL,0,0,0,0,0,0,2,0,0,0,1,0,NULL,NULL,NULL,NULL,'default/family',0,'14f56b31a71f346e59ff1cdfd99cc7de',1,1,NULL,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798211819212488,NULL,1798211819259027,1798211819259027,NULL,NULL,NULL,'"end"');
INSERT INTO "quiesce_instances" VALUES('default/limited-1','default','limited-1','limited',1,'Pending','ordered_by',NULL,0,1798211819225829,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'ba697cf6f92773583f9ca1757669ff1d','258c8dd33ef303db01d441e5a4b3b351','2591347b3ad634022a290960152cb89f',1798211819225829,NULL,NULL,NULL,'6b86b273ff34fce19d6b804e',1798211819225829,NULL,1798211819225829,NULL,NULL,NULL,NULL,'1');
INSERT INTO "quiesce_instances" VALUES('default/limited-2','default','limited-2','limited',1,'Pending','ordered_by',NULL,0,1798211819232348,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'ba697cf6f92773583f9ca1757669ff1d','258c8dd33ef303db01d441e5a4b3b351','2591347b3ad634022a290960152cb89f',1798211819232348,NULL,NULL,NULL,'d4735e3a265e16eee03f5971',1798211819232348,NULL,1798211819232348,NULL,NULL,NULL,NULL,'2');
INSERT INTO "quiesce_instances" VALUES('default/schedule:sync:f6cad37b','default','schedule:sync:f6cad37b','sync',1,'Idle',NULL,NULL,0,1798211819243373,NULL,'scheduling.cron',1,0,0,0,1,0,4,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,'{"id":"01a2adc6-d6eb-73d3-8321-036a5a4b07ed","schedule":"sync","scheduledAt":"2026-12-25T15:16:59.243373Z","manual":true,"permanent":true,"keepSteps":false}',NULL,NULL,1798211819243373,NULL,1798211819255181,NULL,NULL,NULL,'null','null');
INSERT INTO "quiesce_instances" VALUES('default/interrupted','default','interrupted','ship',1,'Interrupted',NULL,'default/ready/1/ship',0,1798211819250186,NULL,NULL,1,1,0,0,0,0,3,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798211819250186,NULL,NULL,NULL,'4f83d3c80ad2f21ad63b667d',1798211819250186,1798211819250186,1798211819386790,NULL,NULL,NULL,NULL,'"gate"');
INSERT INTO "quiesce_instances" VALUES('default/c64f1f6db035c56b6c3c65ebd4a8245d','default','c64f1f6db035c56b6c3c65ebd4a8245d','ship',1,'Finished',NULL,NULL,0,1798211819271599,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,0,NULL,NULL,NULL,NULL,'default/family',0,'588a60a8c79a8da415a89af2f45436d9',0,NULL,1,1,0,NULL,NULL,NULL,1798211819271599,NULL,NULL,NULL,NULL,1798211819271599,1798211819271598,1798211819289638,1798211819289638,NULL,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}','"end"');
INSERT INTO "quiesce_instances" VALUES('default/6d693322b7a6c5cc4a4322bce51f58fe','default','6d693322b7a6c5cc4a4322bce51f58fe','ship',1,'Suspended',NULL,NULL,0,1798211819271600,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,0,NULL,'[["nap","sleep",[],1798298219303225,null]]',1798298219303225,NULL,'default/family',0,'588a60a8c79a8da415a89af2f45436d9',1,NULL,1,1,0,NULL,NULL,NULL,1798211819289638,NULL,NULL,NULL,NULL,1798211819271600,1798211819289638,1798211819304764,NULL,NULL,NULL,NULL,'"sleep"');
INSERT INTO "quiesce_instances" VALUES('default/ed468ab0989d14452f7e4b4660dabfab','default','ed468ab0989d14452f7e4b4660dabfab','ship',1,'Pending','parent',NULL,0,1798211819271601,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,'default/family',0,'588a60a8c79a8da415a89af2f45436d9',2,NULL,1,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798211819271601,NULL,1798211819271601,NULL,NULL,NULL,NULL,'"end"');
INSERT INTO "quiesce_instances" VALUES('default/compensating','default','compensating','saga',1,'Executing',NULL,NULL,0,1798211819453354,'01a2adc6-d7af-7314-9989-690958c51ab8',NULL,2,0,0,0,0,0,4,0,0,0,1,1,'Faulted',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798211819453354,NULL,NULL,NULL,'74234e98afe7498fb5daf1f3',1798211819453354,1798211819453354,1798211819480741,NULL,NULL,'{"type":"PermanentError","message":"out of stock","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 67, in saga\n    raise PermanentError(\"out of stock\")\nquiesce.model.errors.PermanentError: out of stock\n","calls":[]}',NULL,'null');
INSERT INTO "quiesce_instances" VALUES('default/pending','default','pending','ship',0,'Pending',NULL,'default/ready/0/ship',0,1798211819519509,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798211819519509,NULL,NULL,NULL,'24105546e4824327e6c3769d',1798211819519509,NULL,1798211819519509,NULL,NULL,NULL,NULL,'"end"');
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
INSERT INTO "quiesce_log" VALUES('default/0fb87f2c72086be7ba26cc68527aa4a8',1,'WorkflowSubmitted',1798211819212486,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/0fb87f2c72086be7ba26cc68527aa4a8',2,'ExecutionStarted',1798211819212486,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/0fb87f2c72086be7ba26cc68527aa4a8',3,'StepFailed',1798211819251598,1,'{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":false}');
INSERT INTO "quiesce_log" VALUES('default/0fb87f2c72086be7ba26cc68527aa4a8',4,'WorkflowFaulted',1798211819259027,1,'{"errorType":"StepFailed","message":"step ''call'' failed with ConnectionError: closed"}');
INSERT INTO "quiesce_log" VALUES('default/5012977e2bc31496902c96079912d5da',1,'WorkflowSubmitted',1798211819212486,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/5012977e2bc31496902c96079912d5da',2,'WorkflowUnreachable',1798211819259027,0,'{}');
INSERT INTO "quiesce_log" VALUES('default/6d693322b7a6c5cc4a4322bce51f58fe',1,'WorkflowSubmitted',1798211819271598,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/6d693322b7a6c5cc4a4322bce51f58fe',2,'ExecutionStarted',1798211819289638,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/6d693322b7a6c5cc4a4322bce51f58fe',3,'WorkflowSuspended',1798211819304764,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('default/c64f1f6db035c56b6c3c65ebd4a8245d',1,'WorkflowSubmitted',1798211819271598,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/c64f1f6db035c56b6c3c65ebd4a8245d',2,'ExecutionStarted',1798211819271598,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/c64f1f6db035c56b6c3c65ebd4a8245d',3,'WorkflowFinished',1798211819289638,1,'{}');
INSERT INTO "quiesce_log" VALUES('default/cancelled',1,'WorkflowSubmitted',1798211819055345,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/cancelled',2,'ExecutionStarted',1798211819055345,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/cancelled',3,'WorkflowSuspended',1798211819064801,1,'{"waitingFor":["first"]}');
INSERT INTO "quiesce_log" VALUES('default/cancelled',4,'WorkflowCancelled',1798211819075453,1,'{}');
INSERT INTO "quiesce_log" VALUES('default/compensating',1,'WorkflowSubmitted',1798211819453354,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/compensating',2,'ExecutionStarted',1798211819453354,1,'{"node":"01a2adc6-d7af-7314-9989-690958c51ab8"}');
INSERT INTO "quiesce_log" VALUES('default/compensating',3,'CompensationStarted',1798211819480741,1,'{"then":"Faulted"}');
INSERT INTO "quiesce_log" VALUES('default/compensating',4,'ExecutionStarted',1798211819480741,2,'{"node":"01a2adc6-d7af-7314-9989-690958c51ab8"}');
INSERT INTO "quiesce_log" VALUES('default/ed468ab0989d14452f7e4b4660dabfab',1,'WorkflowSubmitted',1798211819271598,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/family',1,'WorkflowSubmitted',1798211819209703,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/family',2,'ExecutionStarted',1798211819209703,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/family',3,'WorkflowSuspended',1798211819232348,1,'{"waitingFor":["stages"]}');
INSERT INTO "quiesce_log" VALUES('default/family',4,'WorkflowWoken',1798211819259027,1,'{"cause":"children"}');
INSERT INTO "quiesce_log" VALUES('default/family',5,'ExecutionStarted',1798211819259027,2,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/family',6,'WorkflowSuspended',1798211819277438,2,'{"waitingFor":["parcels"]}');
INSERT INTO "quiesce_log" VALUES('default/faulted',1,'WorkflowSubmitted',1798211818975755,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/faulted',2,'ExecutionStarted',1798211818975755,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/faulted',3,'StepFailed',1798211818986549,1,'{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":false}');
INSERT INTO "quiesce_log" VALUES('default/faulted',4,'WorkflowFaulted',1798211818990533,1,'{"errorType":"StepFailed","message":"step ''call'' failed with ConnectionError: closed"}');
INSERT INTO "quiesce_log" VALUES('default/finished',1,'WorkflowSubmitted',1798211818905591,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/finished',2,'ExecutionStarted',1798211818905591,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/finished',3,'WorkflowFinished',1798211818968630,1,'{}');
INSERT INTO "quiesce_log" VALUES('default/interrupted',1,'WorkflowSubmitted',1798211819250186,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/interrupted',2,'ExecutionStarted',1798211819250186,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/interrupted',3,'WorkflowInterrupted',1798211819386790,1,'{"interruptedAt":"2026-12-25T15:16:59.386790Z","reason":"DeadlineBreach","generationId":"01a2adc6-d580-7470-b1f1-2773eae2b8ae","lastActivityId":"gate","lastActivityNodeId":"ship/gate","ingressSourceName":null,"burstDuration":0.134407}');
INSERT INTO "quiesce_log" VALUES('default/limited-0',1,'WorkflowSubmitted',1798211819212486,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/limited-0',2,'ExecutionStarted',1798211819212486,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/limited-0',3,'WorkflowSuspended',1798211819232348,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('default/limited-1',1,'WorkflowSubmitted',1798211819225829,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/limited-2',1,'WorkflowSubmitted',1798211819232348,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/paused',1,'WorkflowSubmitted',1798211819096377,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/paused',2,'ExecutionStarted',1798211819096377,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/paused',3,'WorkflowSuspended',1798211819103905,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('default/paused',4,'WorkflowPaused',1798211819195167,1,'{}');
INSERT INTO "quiesce_log" VALUES('default/pending',1,'WorkflowSubmitted',1798211819519509,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/retrying',1,'WorkflowSubmitted',1798211819039853,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/retrying',2,'ExecutionStarted',1798211819039853,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/retrying',3,'StepFailed',1798211819049289,1,'{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":true}');
INSERT INTO "quiesce_log" VALUES('default/retrying',4,'WorkflowSuspended',1798211819051327,1,'{"waitingFor":["call"]}');
INSERT INTO "quiesce_log" VALUES('default/schedule:sync:f6cad37b',1,'WorkflowSubmitted',1798211819243373,0,'{"source":"scheduling.cron"}');
INSERT INTO "quiesce_log" VALUES('default/schedule:sync:f6cad37b',2,'ScheduleFired',1798211819243373,0,'{"id":"01a2adc6-d6eb-73d3-8321-036a5a4b07ed","schedule":"sync","scheduledAt":"2026-12-25T15:16:59.243373Z","manual":true}');
INSERT INTO "quiesce_log" VALUES('default/schedule:sync:f6cad37b',3,'ExecutionStarted',1798211819243373,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/schedule:sync:f6cad37b',4,'FiringFinished',1798211819255181,1,'{"firingId":"01a2adc6-d6eb-73d3-8321-036a5a4b07ed","status":"Finished"}');
INSERT INTO "quiesce_log" VALUES('default/sleeping',1,'WorkflowSubmitted',1798211819008197,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/sleeping',2,'ExecutionStarted',1798211819008197,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/sleeping',3,'WorkflowSuspended',1798211819022394,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('default/waiting',1,'WorkflowSubmitted',1798211819079398,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/waiting',2,'ExecutionStarted',1798211819079398,1,'{"node":"01a2adc6-d580-7470-b1f1-2773eae2b8ae"}');
INSERT INTO "quiesce_log" VALUES('default/waiting',3,'WorkflowSuspended',1798211819091718,1,'{"waitingFor":["first"]}');
INSERT INTO "quiesce_log" VALUES('default/waiting',4,'SignalReceived',1798211819094198,1,'{"name":"second","source":null,"buffered":false}');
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
	force_request TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "quiesce_nodes" VALUES('01a2adc6-d7af-7314-9989-690958c51ab8','default','node',3970,1798211819443978,2000000,'[["ship",1],["saga",1],["family",1],["limited",1],["sync",1]]','{"sync":"36c9eb6093c1d9ca85ea24a7ef881724"}',1798211819489604,'AdministrativePause',1,2,'[{"name":"internal.orphaned-executions","lastRunAt":"2026-12-25T15:16:59.457526Z","lastError":null},{"name":"internal.stray-executions","lastRunAt":"2026-12-25T15:16:59.455316Z","lastError":null},{"name":"internal.abandoned-locks","lastRunAt":null,"lastError":null},{"name":"internal.retention","lastRunAt":null,"lastError":null}]',0,NULL,NULL);
CREATE TABLE quiesce_rates (
	"key" TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	wake_at BIGINT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	starts TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "quiesce_rates" VALUES('258c8dd33ef303db01d441e5a4b3b351','default',1798215419212486,1798215419212486,'{"entries":[[1798211819212486,1]],"partner":null}');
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
	template TEXT NOT NULL, 
	PRIMARY KEY (scope, name)
);
INSERT INTO "quiesce_schedules" VALUES('default','sync','sync','@daily UTC','permanent','latest','36c9eb6093c1d9ca85ea24a7ef881724',0,1798211818886304,1798243200000000,1798211819243373,'schedule:sync:f6cad37b','{"version":1,"input":"null","keepSteps":false,"maxOutstanding":null}');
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
	log_levels TEXT NOT NULL, 
	PRIMARY KEY (scope)
);
INSERT INTO "quiesce_scopes" VALUES('default',2,1798211819486342,'a stored pause','program',1,0,0,NULL,'["ship"]','{}');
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
	payload TEXT, 
	PRIMARY KEY (instance, "key")
);
INSERT INTO "quiesce_signals" VALUES('default/waiting','key:once','default','second',1798211819094198,NULL,NULL,1798211819094198,NULL,'null');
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
	value TEXT, 
	PRIMARY KEY (instance, name)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_steps" VALUES('default/0fb87f2c72086be7ba26cc68527aa4a8','call','step','Failed',1,1,NULL,1798211819249284,1798211819251598,0,'{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}',NULL);
INSERT INTO "quiesce_steps" VALUES('default/0fb87f2c72086be7ba26cc68527aa4a8','pack','step','Succeeded',1,1,NULL,1798211819224294,1798211819229524,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/0fb87f2c72086be7ba26cc68527aa4a8','remember-key','step','Succeeded',1,1,NULL,1798211819233293,1798211819246179,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/6d693322b7a6c5cc4a4322bce51f58fe','nap','sleep','Waiting',0,1,1798298219303225,1798211819302924,1798211819303225,0,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/6d693322b7a6c5cc4a4322bce51f58fe','pack','step','Succeeded',1,1,NULL,1798211819294515,1798211819295280,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/6d693322b7a6c5cc4a4322bce51f58fe','remember-key','step','Succeeded',1,1,NULL,1798211819296433,1798211819301426,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/c64f1f6db035c56b6c3c65ebd4a8245d','pack','step','Succeeded',1,1,NULL,1798211819274984,1798211819277438,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/c64f1f6db035c56b6c3c65ebd4a8245d','remember-key','step','Succeeded',1,1,NULL,1798211819279738,1798211819287327,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/cancelled','first','wait','Waiting',0,1,NULL,1798211819063357,1798211819063640,9,NULL,'["first"]');
INSERT INTO "quiesce_steps" VALUES('default/cancelled','pack','step','Succeeded',1,1,NULL,1798211819057959,1798211819058720,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/cancelled','remember-key','step','Succeeded',1,1,NULL,1798211819060091,1798211819062245,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/compensating','charge','step','Succeeded',1,1,NULL,1798211819460571,1798211819476330,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/compensating','refund','compensation','Armed',0,1,NULL,1798211819479147,1798211819479147,1,NULL,'1');
INSERT INTO "quiesce_steps" VALUES('default/family','parcels','children','Waiting',0,2,NULL,1798211819271202,1798211819271602,45,NULL,'{"family":"588a60a8c79a8da415a89af2f45436d9"}');
INSERT INTO "quiesce_steps" VALUES('default/family','stages','children','Failed',0,2,NULL,1798211819212018,1798211819267452,303,'{"type":"ChildFailed","message":"0fb87f2c72086be7ba26cc68527aa4a8 is Faulted","traceback":null,"calls":[]}','{"family":"14f56b31a71f346e59ff1cdfd99cc7de","count":2,"failures":{"0":["0fb87f2c72086be7ba26cc68527aa4a8","Faulted","StepFailed","step ''call'' failed with ConnectionError: closed"],"1":["5012977e2bc31496902c96079912d5da","Unreachable","Unreachable","the instance is Unreachable"]},"results":[null,null]}');
INSERT INTO "quiesce_steps" VALUES('default/faulted','call','step','Failed',1,1,NULL,1798211818984736,1798211818986549,0,'{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}',NULL);
INSERT INTO "quiesce_steps" VALUES('default/faulted','pack','step','Succeeded',1,1,NULL,1798211818978734,1798211818979819,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/faulted','remember-key','step','Succeeded',1,1,NULL,1798211818981394,1798211818983365,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/finished','pack','step','Succeeded',1,1,NULL,1798211818948575,1798211818955908,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/finished','remember-key','step','Succeeded',1,1,NULL,1798211818960193,1798211818963045,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/interrupted','pack','step','Succeeded',1,1,NULL,1798211819252531,1798211819255181,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/interrupted','remember-key','step','Succeeded',1,1,NULL,1798211819259704,1798211819271598,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/limited-0','nap','sleep','Waiting',0,1,1798298219225829,1798211819224160,1798211819225830,0,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/paused','nap','sleep','Waiting',0,1,1798298219102944,1798211819102649,1798211819102944,0,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/paused','pack','step','Succeeded',1,1,NULL,1798211819098649,1798211819099347,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/paused','remember-key','step','Succeeded',1,1,NULL,1798211819100413,1798211819101819,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/retrying','call','step','Retrying',1,1,1798215419049289,1798211819048535,1798211819049289,0,'{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}',NULL);
INSERT INTO "quiesce_steps" VALUES('default/retrying','pack','step','Succeeded',1,1,NULL,1798211819041873,1798211819042408,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/retrying','remember-key','step','Succeeded',1,1,NULL,1798211819045569,1798211819047452,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/sleeping','nap','sleep','Waiting',0,1,1798298219021385,1798211819021088,1798211819021385,0,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/sleeping','pack','step','Succeeded',1,1,NULL,1798211819010032,1798211819011894,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/sleeping','remember-key','step','Succeeded',1,1,NULL,1798211819016993,1798211819018888,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/waiting','first','wait','Waiting',0,1,NULL,1798211819089468,1798211819089955,9,NULL,'["first"]');
INSERT INTO "quiesce_steps" VALUES('default/waiting','pack','step','Succeeded',1,1,NULL,1798211819081502,1798211819082746,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/waiting','remember-key','step','Succeeded',1,1,NULL,1798211819084928,1798211819087665,4,NULL,'null');
CREATE TABLE quiesce_ticks (
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (scope, name)
);
INSERT INTO "quiesce_ticks" VALUES('default','internal.abandoned-locks',1798211760000000);
INSERT INTO "quiesce_ticks" VALUES('default','internal.retention',1798211760000000);
CREATE TABLE quiesce_variables (
	instance TEXT NOT NULL, 
	name TEXT NOT NULL, 
	updated_at BIGINT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (instance, name)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_variables" VALUES('default/0fb87f2c72086be7ba26cc68527aa4a8','key',1798211819239280,'"113fe4010067c1ccd8a64554b30aa444"');
INSERT INTO "quiesce_variables" VALUES('default/6d693322b7a6c5cc4a4322bce51f58fe','key',1798211819299844,'"5ef26993644dae3518216f14d84ee673"');
INSERT INTO "quiesce_variables" VALUES('default/c64f1f6db035c56b6c3c65ebd4a8245d','key',1798211819284584,'"748c83dafe608f424a9da94b13a7c0c4"');
INSERT INTO "quiesce_variables" VALUES('default/cancelled','key',1798211819061191,'"e149172df531202cb14278bbf3553edb"');
INSERT INTO "quiesce_variables" VALUES('default/faulted','key',1798211818982049,'"b70e39a6799bdc405d4afea41cb023c2"');
INSERT INTO "quiesce_variables" VALUES('default/finished','key',1798211818961303,'"1a5a8fddd745c42ae8a1f6f68d27f3d4"');
INSERT INTO "quiesce_variables" VALUES('default/interrupted','key',1798211819267451,'"869e6b0c0178c5d6257b27bfc9aa769d"');
INSERT INTO "quiesce_variables" VALUES('default/paused','key',1798211819100931,'"4ea8868e370e9c18ba32215f42af6f75"');
INSERT INTO "quiesce_variables" VALUES('default/retrying','key',1798211819046261,'"343843e97b2465417eeb0913bdf1d710"');
INSERT INTO "quiesce_variables" VALUES('default/schedule:sync:f6cad37b','watermark',1798211819250187,'1');
INSERT INTO "quiesce_variables" VALUES('default/sleeping','key',1798211819017835,'"010299e76403b56ad2b19a9f1d1c9144"');
INSERT INTO "quiesce_variables" VALUES('default/waiting','key',1798211819086595,'"4e88f17447481d7408e2f71b066954fd"');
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
CREATE VIEW quiesce_instances_view AS SELECT
            scope, id, workflow, nullif(version, 0) AS version, status,
            input AS input, result AS result, json_remove(error, '$.calls') AS error,
            substr(parent, length(scope) + 2) AS parent_id, node, source, priority, executions, interruptions,
            (
            SELECT json_group_array(json_object(
                'name', json_extract(value, '$[0]'), 'kind', json_extract(value, '$[1]'),
                'signals', json_extract(value, '$[2]'), 'until', replace(datetime(json_extract(value, '$[3]') / 1000000, 'unixepoch') || printf('.%06d', json_extract(value, '$[3]') % 1000000), ' ', 'T') || 'Z'
            )) FROM json_each(waiting_for)
        ) AS waiting_for,
            CASE WHEN status IN ('Pending', 'Interrupted') THEN held_by END AS held_by,
            ending IS NOT NULL AND finished_at IS NULL AS compensating,
            progress AS progress, json_remove(firing, '$.permanent', '$.keepSteps') AS firing,
            datetime(created_at / 1000000, 'unixepoch') || printf('.%06d', created_at % 1000000) AS created_at, datetime(updated_at / 1000000, 'unixepoch') || printf('.%06d', updated_at % 1000000) AS updated_at,
            datetime(finished_at / 1000000, 'unixepoch') || printf('.%06d', finished_at % 1000000) AS finished_at
        FROM quiesce_instances;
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
CREATE VIEW quiesce_schedules_view AS SELECT
            s.scope, s.name, s.workflow, s.timing, s.delivery, s.misfire, s.paused,
            EXISTS (
                SELECT 1 FROM quiesce_nodes AS n
                WHERE n.scope = s.scope AND n.reason IN ('None', 'AdministrativePause')
                    AND n.seen_at + n.lease > strftime('%s', 'now') * 1000000 AND EXISTS (SELECT 1 FROM json_each(n.schedules) WHERE key = s.name)
            ) AS active,
            datetime(s.next_at / 1000000, 'unixepoch') || printf('.%06d', s.next_at % 1000000) AS next_firing_at, datetime(s.last_at / 1000000, 'unixepoch') || printf('.%06d', s.last_at % 1000000) AS last_firing_at,
            s.last_instance AS last_instance_id
        FROM quiesce_schedules AS s;
COMMIT;
