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
INSERT INTO "quiesce_audit" VALUES('default',1,'InstanceCancelRequested',1798208663009368,'program','{"id":"cancelled","reason":null,"force":false}');
INSERT INTO "quiesce_audit" VALUES('default',2,'InstancePauseRequested',1798208663127581,'operator','{"id":"paused","reason":null}');
INSERT INTO "quiesce_audit" VALUES('default',3,'ScheduleTriggerRequested',1798208663154425,'operator','{"schedule":"sync","id":"schedule:sync:f6cad37b","reason":null}');
INSERT INTO "quiesce_audit" VALUES('default',4,'WorkflowPauseRequested',1798208663209176,'operator','{"workflow":"ship","reason":null}');
INSERT INTO "quiesce_audit" VALUES('default',5,'DrainCompleted',1798208663278447,'quiesce','{"trigger":"HostStopSignal","overallResult":"DeadlineExceeded","startedAt":"2026-12-25T14:24:23.222631Z","completedAt":"2026-12-25T14:24:23.276615Z","pausePhaseDuration":0.001734,"waitPhaseDuration":0.048575,"sources":[{"name":"http.trigger","state":"Paused","lastError":null,"wasForceStopped":false},{"name":"scheduling.cron","state":"Paused","lastError":null,"wasForceStopped":false},{"name":"internal.bookmark-queue-worker","state":"Paused","lastError":null,"wasForceStopped":false}],"executionCyclesForceCancelledCount":1,"executionCyclesHandedOverCount":0,"forceCancelledInstanceIds":["interrupted"],"persistenceFailures":[]}');
INSERT INTO "quiesce_audit" VALUES('default',6,'RuntimePauseRequested',1798208663358596,'program','{"reason":"a stored pause","hold":false,"persist":true}');
CREATE TABLE quiesce_format (
	identity TEXT NOT NULL, 
	format INTEGER NOT NULL, 
	oldest_format INTEGER NOT NULL, 
	oldest_release TEXT NOT NULL, 
	PRIMARY KEY (identity)
);
INSERT INTO "quiesce_format" VALUES('de0ffdb5fc65456e86688dc293401331',1,1,'1.0.0');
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
INSERT INTO "quiesce_instances" VALUES('default/finished','default','finished','ship',1,'Finished',NULL,NULL,0,1798208662893377,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798208662893377,NULL,NULL,NULL,'24105546e4824327e6c3769d',1798208662893377,1798208662893377,1798208662941787,1798208662941787,NULL,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}','"end"');
INSERT INTO "quiesce_instances" VALUES('default/faulted','default','faulted','ship',1,'Faulted',NULL,NULL,0,1798208662950587,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798208662950587,NULL,NULL,NULL,'34e382cfb94027bb2ebfad2b',1798208662950587,1798208662950587,1798208662960083,1798208662960083,NULL,'{"type":"StepFailed","message":"step ''call'' failed with ConnectionError: closed","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/steps.py\", line 126, in _guarded\n    return await work()\n           ^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 149, in work\n    value = call() if is_async else await asyncio.shield(cycle.start_thread(call))\n                                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/threads.py\", line 36, in job\n    outcome: Any = context.run(function, *args)\n                   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 59, in ship\n    await ctx.step(\"call\", ctx.deps.refuse)\n  File \"./quiesce/runtime/calls.py\", line 55, in tracked\n    return await run()\n           ^^^^^^^^^^^\n  File \"./quiesce/runtime/calls.py\", line 38, in run\n    return await perform(record)\n           ^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 73, in perform\n    raise StepFailed(step.name, failure.type, failure.message) from cause\nquiesce.model.errors.StepFailed: step ''call'' failed with ConnectionError: closed\n","calls":["call"]}',NULL,'"fail"');
INSERT INTO "quiesce_instances" VALUES('default/sleeping','default','sleeping','ship',1,'Suspended',NULL,NULL,0,1798208662965066,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,0,NULL,'[["nap","sleep",[],1798295062969911,null]]',1798295062969911,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798208662965066,NULL,NULL,NULL,'0bb2388cc80f97389224c151',1798208662965066,1798208662965066,1798208662970816,NULL,NULL,NULL,NULL,'"sleep"');
INSERT INTO "quiesce_instances" VALUES('default/retrying','default','retrying','ship',1,'Suspended',NULL,NULL,0,1798208662979254,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,0,NULL,'[["call","retry",[],1798212262984971,null]]',1798212262984971,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798208662979254,NULL,NULL,NULL,'edf916f660660da65a1f21d7',1798208662979254,1798208662979254,1798208662986220,NULL,NULL,NULL,NULL,'"retry"');
INSERT INTO "quiesce_instances" VALUES('default/cancelled','default','cancelled','ship',1,'Cancelled',NULL,NULL,0,1798208662993013,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798208662993013,NULL,NULL,NULL,'f3010736707aae1a39dfde0a',1798208662993013,1798208662993013,1798208663009368,1798208663009368,NULL,NULL,NULL,'"wait"');
INSERT INTO "quiesce_instances" VALUES('default/waiting','default','waiting','ship',1,'Suspended',NULL,NULL,0,1798208663012046,NULL,NULL,1,0,0,0,0,0,4,1,1,0,1,0,NULL,'[["first","signal",["first"],null,null]]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798208663012046,NULL,NULL,NULL,'f3010736707aae1a39dfde0a',1798208663012046,1798208663012046,1798208663025310,NULL,NULL,NULL,NULL,'"wait"');
INSERT INTO "quiesce_instances" VALUES('default/paused','default','paused','ship',1,'Paused',NULL,NULL,0,1798208663027698,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,0,NULL,NULL,1798295063032558,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798208663027698,NULL,NULL,NULL,'0bb2388cc80f97389224c151',1798208663027698,1798208663027698,1798208663127581,NULL,NULL,NULL,NULL,'"sleep"');
INSERT INTO "quiesce_instances" VALUES('default/family','default','family','family',1,'Suspended',NULL,NULL,0,1798208663165306,NULL,NULL,2,0,0,0,0,0,6,1,0,0,1,0,NULL,'[["parcels","children",[],null,"53c8331cf70f716c2e63af8d15990b33"]]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798208663131272,NULL,NULL,NULL,'74234e98afe7498fb5daf1f3',1798208663131272,1798208663131272,1798208663183941,NULL,NULL,NULL,NULL,'null');
INSERT INTO "quiesce_instances" VALUES('default/limited-0','default','limited-0','limited',1,'Suspended',NULL,NULL,0,1798208663133412,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,0,NULL,'[["nap","sleep",[],1798295063145555,null]]',1798295063145555,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'ba697cf6f92773583f9ca1757669ff1d','258c8dd33ef303db01d441e5a4b3b351','2591347b3ad634022a290960152cb89f',0,NULL,NULL,NULL,'5feceb66ffc86f38d952786c',1798208663133412,1798208663133412,1798208663149686,NULL,NULL,NULL,NULL,'0');
INSERT INTO "quiesce_instances" VALUES('default/c736ace587a0628a3c679114a8d1e984','default','c736ace587a0628a3c679114a8d1e984','ship',1,'Faulted',NULL,NULL,0,1798208663133413,NULL,NULL,1,0,0,0,0,0,4,0,0,0,1,0,NULL,NULL,NULL,NULL,'default/family',0,'01efe79cfad01df13b24829b4c9e14bd',0,0,NULL,1,0,NULL,NULL,NULL,1798208663133413,NULL,NULL,NULL,NULL,1798208663133413,1798208663133412,1798208663165306,1798208663165306,NULL,'{"type":"StepFailed","message":"step ''call'' failed with ConnectionError: closed","traceback":"Traceback (most recent call last):\n  File \"./quiesce/runtime/steps.py\", line 126, in _guarded\n    return await work()\n           ^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 149, in work\n    value = call() if is_async else await asyncio.shield(cycle.start_thread(call))\n                                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/model/threads.py\", line 36, in job\n    outcome: Any = context.run(function, *args)\n                   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 59, in ship\n    await ctx.step(\"call\", ctx.deps.refuse)\n  File \"./quiesce/runtime/calls.py\", line 55, in tracked\n    return await run()\n           ^^^^^^^^^^^\n  File \"./quiesce/runtime/calls.py\", line 38, in run\n    return await perform(record)\n           ^^^^^^^^^^^^^^^^^^^^^\n  File \"./quiesce/runtime/steps.py\", line 73, in perform\n    raise StepFailed(step.name, failure.type, failure.message) from cause\nquiesce.model.errors.StepFailed: step ''call'' failed with ConnectionError: closed\n","calls":["call"]}',NULL,'"fail"');
INSERT INTO "quiesce_instances" VALUES('default/0dd0604f8bb482fb7fb459d3654186df','default','0dd0604f8bb482fb7fb459d3654186df','ship',1,'Unreachable',NULL,NULL,0,1798208663133414,NULL,NULL,0,0,0,0,0,0,2,0,0,0,1,0,NULL,NULL,NULL,NULL,'default/family',0,'01efe79cfad01df13b24829b4c9e14bd',1,1,NULL,1,0,NULL,NULL,NULL,1798208663133414,NULL,NULL,NULL,NULL,1798208663133414,NULL,1798208663165306,1798208663165306,NULL,NULL,NULL,'"end"');
INSERT INTO "quiesce_instances" VALUES('default/limited-1','default','limited-1','limited',1,'Pending','ordered_by',NULL,0,1798208663145555,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'ba697cf6f92773583f9ca1757669ff1d','258c8dd33ef303db01d441e5a4b3b351','2591347b3ad634022a290960152cb89f',1798208663145555,NULL,NULL,NULL,'6b86b273ff34fce19d6b804e',1798208663145555,NULL,1798208663145555,NULL,NULL,NULL,NULL,'1');
INSERT INTO "quiesce_instances" VALUES('default/limited-2','default','limited-2','limited',1,'Pending','ordered_by',NULL,0,1798208663149686,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'ba697cf6f92773583f9ca1757669ff1d','258c8dd33ef303db01d441e5a4b3b351','2591347b3ad634022a290960152cb89f',1798208663149686,NULL,NULL,NULL,'d4735e3a265e16eee03f5971',1798208663149686,NULL,1798208663149686,NULL,NULL,NULL,NULL,'2');
INSERT INTO "quiesce_instances" VALUES('default/schedule:sync:f6cad37b','default','schedule:sync:f6cad37b','sync',1,'Idle',NULL,NULL,0,1798208663154425,NULL,'scheduling.cron',1,0,0,0,1,0,4,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,'{"id":"01a2ad96-ae73-748d-b830-c3ad01b3abee","schedule":"sync","scheduledAt":"2026-12-25T14:24:23.154425Z","manual":true,"permanent":true,"keepSteps":false}',NULL,NULL,1798208663154425,NULL,1798208663163057,NULL,NULL,NULL,'null','null');
INSERT INTO "quiesce_instances" VALUES('default/interrupted','default','interrupted','ship',1,'Interrupted',NULL,'default/ready/1/ship',0,1798208663158864,NULL,NULL,1,1,0,0,0,0,3,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798208663158864,NULL,NULL,NULL,'4f83d3c80ad2f21ad63b667d',1798208663158864,1798208663158864,1798208663274110,NULL,NULL,NULL,NULL,'"gate"');
INSERT INTO "quiesce_instances" VALUES('default/24721e978a9a7d0e8ccf055b40791083','default','24721e978a9a7d0e8ccf055b40791083','ship',1,'Finished',NULL,NULL,0,1798208663179673,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,0,NULL,NULL,NULL,NULL,'default/family',0,'53c8331cf70f716c2e63af8d15990b33',0,NULL,1,1,0,NULL,NULL,NULL,1798208663179673,NULL,NULL,NULL,NULL,1798208663179673,1798208663179673,1798208663187427,1798208663187427,NULL,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}','"end"');
INSERT INTO "quiesce_instances" VALUES('default/9a1263fd7b729a4583383a15e305a44f','default','9a1263fd7b729a4583383a15e305a44f','ship',1,'Suspended',NULL,NULL,0,1798208663179674,NULL,NULL,1,0,0,0,0,0,3,0,0,0,1,0,NULL,'[["nap","sleep",[],1798295063196338,null]]',1798295063196338,NULL,'default/family',0,'53c8331cf70f716c2e63af8d15990b33',1,NULL,1,1,0,NULL,NULL,NULL,1798208663179674,NULL,NULL,NULL,NULL,1798208663179674,1798208663187427,1798208663197710,NULL,NULL,NULL,NULL,'"sleep"');
INSERT INTO "quiesce_instances" VALUES('default/6dfdaf78f99f48932638c332e466d738','default','6dfdaf78f99f48932638c332e466d738','ship',1,'Pending','parent',NULL,0,1798208663179675,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,'default/family',0,'53c8331cf70f716c2e63af8d15990b33',2,NULL,1,1,0,NULL,NULL,NULL,1798208663179675,NULL,NULL,NULL,NULL,1798208663179675,NULL,1798208663179675,NULL,NULL,NULL,NULL,'"end"');
INSERT INTO "quiesce_instances" VALUES('default/compensating','default','compensating','saga',1,'Executing',NULL,NULL,0,1798208663302342,'01a2ad96-aefb-7251-966a-6478f089085a',NULL,2,0,0,0,0,0,4,0,0,0,1,1,'Faulted',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798208663302342,NULL,NULL,NULL,'74234e98afe7498fb5daf1f3',1798208663302342,1798208663302342,1798208663334418,NULL,NULL,'{"type":"PermanentError","message":"out of stock","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 67, in saga\n    raise PermanentError(\"out of stock\")\nquiesce.model.errors.PermanentError: out of stock\n","calls":[]}',NULL,'null');
INSERT INTO "quiesce_instances" VALUES('default/pending','default','pending','ship',0,'Pending',NULL,'default/ready/0/ship',0,1798208663389802,NULL,NULL,0,0,0,0,0,0,1,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,1798208663389802,NULL,NULL,NULL,'24105546e4824327e6c3769d',1798208663389802,NULL,1798208663389802,NULL,NULL,NULL,NULL,'"end"');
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
INSERT INTO "quiesce_log" VALUES('default/0dd0604f8bb482fb7fb459d3654186df',1,'WorkflowSubmitted',1798208663133412,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/0dd0604f8bb482fb7fb459d3654186df',2,'WorkflowUnreachable',1798208663165306,0,'{}');
INSERT INTO "quiesce_log" VALUES('default/24721e978a9a7d0e8ccf055b40791083',1,'WorkflowSubmitted',1798208663179673,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/24721e978a9a7d0e8ccf055b40791083',2,'ExecutionStarted',1798208663179673,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/24721e978a9a7d0e8ccf055b40791083',3,'WorkflowFinished',1798208663187427,1,'{}');
INSERT INTO "quiesce_log" VALUES('default/6dfdaf78f99f48932638c332e466d738',1,'WorkflowSubmitted',1798208663179673,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/9a1263fd7b729a4583383a15e305a44f',1,'WorkflowSubmitted',1798208663179673,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/9a1263fd7b729a4583383a15e305a44f',2,'ExecutionStarted',1798208663187427,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/9a1263fd7b729a4583383a15e305a44f',3,'WorkflowSuspended',1798208663197710,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('default/c736ace587a0628a3c679114a8d1e984',1,'WorkflowSubmitted',1798208663133412,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/c736ace587a0628a3c679114a8d1e984',2,'ExecutionStarted',1798208663133412,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/c736ace587a0628a3c679114a8d1e984',3,'StepFailed',1798208663161037,1,'{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":false}');
INSERT INTO "quiesce_log" VALUES('default/c736ace587a0628a3c679114a8d1e984',4,'WorkflowFaulted',1798208663165306,1,'{"errorType":"StepFailed","message":"step ''call'' failed with ConnectionError: closed"}');
INSERT INTO "quiesce_log" VALUES('default/cancelled',1,'WorkflowSubmitted',1798208662993013,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/cancelled',2,'ExecutionStarted',1798208662993013,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/cancelled',3,'WorkflowSuspended',1798208662999444,1,'{"waitingFor":["first"]}');
INSERT INTO "quiesce_log" VALUES('default/cancelled',4,'WorkflowCancelled',1798208663009368,1,'{}');
INSERT INTO "quiesce_log" VALUES('default/compensating',1,'WorkflowSubmitted',1798208663302342,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/compensating',2,'ExecutionStarted',1798208663302342,1,'{"node":"01a2ad96-aefb-7251-966a-6478f089085a"}');
INSERT INTO "quiesce_log" VALUES('default/compensating',3,'CompensationStarted',1798208663334418,1,'{"then":"Faulted"}');
INSERT INTO "quiesce_log" VALUES('default/compensating',4,'ExecutionStarted',1798208663334418,2,'{"node":"01a2ad96-aefb-7251-966a-6478f089085a"}');
INSERT INTO "quiesce_log" VALUES('default/family',1,'WorkflowSubmitted',1798208663131272,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/family',2,'ExecutionStarted',1798208663131272,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/family',3,'WorkflowSuspended',1798208663149686,1,'{"waitingFor":["stages"]}');
INSERT INTO "quiesce_log" VALUES('default/family',4,'WorkflowWoken',1798208663165306,1,'{"cause":"children"}');
INSERT INTO "quiesce_log" VALUES('default/family',5,'ExecutionStarted',1798208663165306,2,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/family',6,'WorkflowSuspended',1798208663183941,2,'{"waitingFor":["parcels"]}');
INSERT INTO "quiesce_log" VALUES('default/faulted',1,'WorkflowSubmitted',1798208662950587,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/faulted',2,'ExecutionStarted',1798208662950587,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/faulted',3,'StepFailed',1798208662957417,1,'{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":false}');
INSERT INTO "quiesce_log" VALUES('default/faulted',4,'WorkflowFaulted',1798208662960083,1,'{"errorType":"StepFailed","message":"step ''call'' failed with ConnectionError: closed"}');
INSERT INTO "quiesce_log" VALUES('default/finished',1,'WorkflowSubmitted',1798208662893377,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/finished',2,'ExecutionStarted',1798208662893377,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/finished',3,'WorkflowFinished',1798208662941787,1,'{}');
INSERT INTO "quiesce_log" VALUES('default/interrupted',1,'WorkflowSubmitted',1798208663158864,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/interrupted',2,'ExecutionStarted',1798208663158864,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/interrupted',3,'WorkflowInterrupted',1798208663274110,1,'{"interruptedAt":"2026-12-25T14:24:23.274110Z","reason":"DeadlineBreach","generationId":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5","lastActivityId":"gate","lastActivityNodeId":"ship/gate","ingressSourceName":null,"burstDuration":0.113599}');
INSERT INTO "quiesce_log" VALUES('default/limited-0',1,'WorkflowSubmitted',1798208663133412,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/limited-0',2,'ExecutionStarted',1798208663133412,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/limited-0',3,'WorkflowSuspended',1798208663149686,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('default/limited-1',1,'WorkflowSubmitted',1798208663145555,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/limited-2',1,'WorkflowSubmitted',1798208663149686,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/paused',1,'WorkflowSubmitted',1798208663027698,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/paused',2,'ExecutionStarted',1798208663027698,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/paused',3,'WorkflowSuspended',1798208663033470,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('default/paused',4,'WorkflowPaused',1798208663127581,1,'{}');
INSERT INTO "quiesce_log" VALUES('default/pending',1,'WorkflowSubmitted',1798208663389802,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/retrying',1,'WorkflowSubmitted',1798208662979254,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/retrying',2,'ExecutionStarted',1798208662979254,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/retrying',3,'StepFailed',1798208662984971,1,'{"step":"call","attempt":1,"errorType":"ConnectionError","message":"closed","willRetry":true}');
INSERT INTO "quiesce_log" VALUES('default/retrying',4,'WorkflowSuspended',1798208662986220,1,'{"waitingFor":["call"]}');
INSERT INTO "quiesce_log" VALUES('default/schedule:sync:f6cad37b',1,'WorkflowSubmitted',1798208663154425,0,'{"source":"scheduling.cron"}');
INSERT INTO "quiesce_log" VALUES('default/schedule:sync:f6cad37b',2,'ScheduleFired',1798208663154425,0,'{"id":"01a2ad96-ae73-748d-b830-c3ad01b3abee","schedule":"sync","scheduledAt":"2026-12-25T14:24:23.154425Z","manual":true}');
INSERT INTO "quiesce_log" VALUES('default/schedule:sync:f6cad37b',3,'ExecutionStarted',1798208663154425,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/schedule:sync:f6cad37b',4,'FiringFinished',1798208663163057,1,'{"firingId":"01a2ad96-ae73-748d-b830-c3ad01b3abee","status":"Finished"}');
INSERT INTO "quiesce_log" VALUES('default/sleeping',1,'WorkflowSubmitted',1798208662965066,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/sleeping',2,'ExecutionStarted',1798208662965066,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/sleeping',3,'WorkflowSuspended',1798208662970816,1,'{"waitingFor":["nap"]}');
INSERT INTO "quiesce_log" VALUES('default/waiting',1,'WorkflowSubmitted',1798208663012046,0,'{"source":null}');
INSERT INTO "quiesce_log" VALUES('default/waiting',2,'ExecutionStarted',1798208663012046,1,'{"node":"01a2ad96-ad57-721c-9f64-a2e40e4d65b5"}');
INSERT INTO "quiesce_log" VALUES('default/waiting',3,'WorkflowSuspended',1798208663017756,1,'{"waitingFor":["first"]}');
INSERT INTO "quiesce_log" VALUES('default/waiting',4,'SignalReceived',1798208663025310,1,'{"name":"second","source":null,"buffered":false}');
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
INSERT INTO "quiesce_nodes" VALUES('01a2ad96-aefb-7251-966a-6478f089085a','default','node',32378,1798208663295600,2000000,'[["ship",1],["saga",1],["family",1],["limited",1],["sync",1]]','{"sync":"36c9eb6093c1d9ca85ea24a7ef881724"}',1798208663362833,'AdministrativePause',1,2,'[{"name":"internal.orphaned-executions","lastRunAt":"2026-12-25T14:24:23.313685Z","lastError":null},{"name":"internal.stray-executions","lastRunAt":"2026-12-25T14:24:23.313890Z","lastError":null},{"name":"internal.abandoned-locks","lastRunAt":null,"lastError":null},{"name":"internal.retention","lastRunAt":null,"lastError":null}]',0,NULL,NULL);
CREATE TABLE quiesce_rates (
	"key" TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	wake_at BIGINT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	starts TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "quiesce_rates" VALUES('258c8dd33ef303db01d441e5a4b3b351','default',1798212263133412,1798212263133412,'{"entries":[[1798208663133412,1]],"partner":null}');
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
INSERT INTO "quiesce_schedules" VALUES('default','sync','sync','@daily UTC','permanent','latest','36c9eb6093c1d9ca85ea24a7ef881724',0,1798208662876036,1798243200000000,1798208663154425,'schedule:sync:f6cad37b','{"version":1,"input":"null","keepSteps":false,"maxOutstanding":null}');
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
INSERT INTO "quiesce_scopes" VALUES('default',2,1798208663358596,'a stored pause','program',1,0,0,NULL,'["ship"]','{}');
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
INSERT INTO "quiesce_signals" VALUES('default/waiting','key:once','default','second',1798208663025310,NULL,NULL,1798208663025310,NULL,'null');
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
INSERT INTO "quiesce_steps" VALUES('default/24721e978a9a7d0e8ccf055b40791083','pack','step','Succeeded',1,1,NULL,1798208663181538,1798208663182261,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/24721e978a9a7d0e8ccf055b40791083','remember-key','step','Succeeded',1,1,NULL,1798208663183318,1798208663186059,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/9a1263fd7b729a4583383a15e305a44f','nap','sleep','Waiting',0,1,1798295063196338,1798208663196040,1798208663196338,0,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/9a1263fd7b729a4583383a15e305a44f','pack','step','Succeeded',1,1,NULL,1798208663190837,1798208663191625,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/9a1263fd7b729a4583383a15e305a44f','remember-key','step','Succeeded',1,1,NULL,1798208663193605,1798208663194944,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/c736ace587a0628a3c679114a8d1e984','call','step','Failed',1,1,NULL,1798208663158617,1798208663161037,0,'{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}',NULL);
INSERT INTO "quiesce_steps" VALUES('default/c736ace587a0628a3c679114a8d1e984','pack','step','Succeeded',1,1,NULL,1798208663143644,1798208663147813,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/c736ace587a0628a3c679114a8d1e984','remember-key','step','Succeeded',1,1,NULL,1798208663149449,1798208663156729,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/cancelled','first','wait','Waiting',0,1,NULL,1798208662998210,1798208662998421,9,NULL,'["first"]');
INSERT INTO "quiesce_steps" VALUES('default/cancelled','pack','step','Succeeded',1,1,NULL,1798208662994465,1798208662994982,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/cancelled','remember-key','step','Succeeded',1,1,NULL,1798208662995963,1798208662997254,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/compensating','charge','step','Succeeded',1,1,NULL,1798208663318868,1798208663321517,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/compensating','refund','compensation','Armed',0,1,NULL,1798208663331964,1798208663331964,1,NULL,'1');
INSERT INTO "quiesce_steps" VALUES('default/family','parcels','children','Waiting',0,2,NULL,1798208663179356,1798208663179676,45,NULL,'{"family":"53c8331cf70f716c2e63af8d15990b33"}');
INSERT INTO "quiesce_steps" VALUES('default/family','stages','children','Failed',0,2,NULL,1798208663133140,1798208663173917,303,'{"type":"ChildFailed","message":"c736ace587a0628a3c679114a8d1e984 is Faulted","traceback":null,"calls":[]}','{"family":"01efe79cfad01df13b24829b4c9e14bd","count":2,"failures":{"0":["c736ace587a0628a3c679114a8d1e984","Faulted","StepFailed","step ''call'' failed with ConnectionError: closed"],"1":["0dd0604f8bb482fb7fb459d3654186df","Unreachable","Unreachable","the instance is Unreachable"]},"results":[null,null]}');
INSERT INTO "quiesce_steps" VALUES('default/faulted','call','step','Failed',1,1,NULL,1798208662956510,1798208662957417,0,'{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}',NULL);
INSERT INTO "quiesce_steps" VALUES('default/faulted','pack','step','Succeeded',1,1,NULL,1798208662952657,1798208662953384,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/faulted','remember-key','step','Succeeded',1,1,NULL,1798208662954277,1798208662955823,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/finished','pack','step','Succeeded',1,1,NULL,1798208662925027,1798208662929125,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/finished','remember-key','step','Succeeded',1,1,NULL,1798208662935333,1798208662940414,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/interrupted','pack','step','Succeeded',1,1,NULL,1798208663160567,1798208663163057,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/interrupted','remember-key','step','Succeeded',1,1,NULL,1798208663164822,1798208663171591,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/limited-0','nap','sleep','Waiting',0,1,1798295063145555,1798208663143544,1798208663145556,0,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/paused','nap','sleep','Waiting',0,1,1798295063032558,1798208663032270,1798208663032558,0,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/paused','pack','step','Succeeded',1,1,NULL,1798208663028833,1798208663029619,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/paused','remember-key','step','Succeeded',1,1,NULL,1798208663030530,1798208663031577,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/retrying','call','step','Retrying',1,1,1798212262984971,1798208662984274,1798208662984971,0,'{"type":"ConnectionError","message":"closed","traceback":"Traceback (most recent call last):\n  File \"./tests/compatibility/app.py\", line 25, in refuse\n    raise ConnectionError(\"closed\")\nConnectionError: closed\n","calls":[]}',NULL);
INSERT INTO "quiesce_steps" VALUES('default/retrying','pack','step','Succeeded',1,1,NULL,1798208662980509,1798208662981306,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/retrying','remember-key','step','Succeeded',1,1,NULL,1798208662982152,1798208662983494,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/sleeping','nap','sleep','Waiting',0,1,1798295062969911,1798208662969682,1798208662969911,0,NULL,NULL);
INSERT INTO "quiesce_steps" VALUES('default/sleeping','pack','step','Succeeded',1,1,NULL,1798208662966307,1798208662967118,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/sleeping','remember-key','step','Succeeded',1,1,NULL,1798208662967945,1798208662968994,4,NULL,'null');
INSERT INTO "quiesce_steps" VALUES('default/waiting','first','wait','Waiting',0,1,NULL,1798208663016633,1798208663016857,9,NULL,'["first"]');
INSERT INTO "quiesce_steps" VALUES('default/waiting','pack','step','Succeeded',1,1,NULL,1798208663013111,1798208663013859,97,NULL,'{"price":"19.90","label":{"$base64":"/wA="},"sent":"2026-01-02T00:00:00Z","note":"\u00e9\u0000''"}');
INSERT INTO "quiesce_steps" VALUES('default/waiting','remember-key','step','Succeeded',1,1,NULL,1798208663014663,1798208663015923,4,NULL,'null');
CREATE TABLE quiesce_ticks (
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (scope, name)
);
INSERT INTO "quiesce_ticks" VALUES('default','internal.abandoned-locks',1798208640000000);
INSERT INTO "quiesce_ticks" VALUES('default','internal.retention',1798208640000000);
CREATE TABLE quiesce_variables (
	instance TEXT NOT NULL, 
	name TEXT NOT NULL, 
	updated_at BIGINT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (instance, name)
)
 WITHOUT ROWID

;
INSERT INTO "quiesce_variables" VALUES('default/24721e978a9a7d0e8ccf055b40791083','key',1798208663185251,'"f3505b111e58f39908a3888bb9e48dfd"');
INSERT INTO "quiesce_variables" VALUES('default/9a1263fd7b729a4583383a15e305a44f','key',1798208663194139,'"82ed883d795475477e0cb0f901ae4705"');
INSERT INTO "quiesce_variables" VALUES('default/c736ace587a0628a3c679114a8d1e984','key',1798208663153650,'"3cefe1df847498541d9ef47c3991ec1c"');
INSERT INTO "quiesce_variables" VALUES('default/cancelled','key',1798208662996450,'"e149172df531202cb14278bbf3553edb"');
INSERT INTO "quiesce_variables" VALUES('default/faulted','key',1798208662955042,'"b70e39a6799bdc405d4afea41cb023c2"');
INSERT INTO "quiesce_variables" VALUES('default/finished','key',1798208662939074,'"1a5a8fddd745c42ae8a1f6f68d27f3d4"');
INSERT INTO "quiesce_variables" VALUES('default/interrupted','key',1798208663169912,'"869e6b0c0178c5d6257b27bfc9aa769d"');
INSERT INTO "quiesce_variables" VALUES('default/paused','key',1798208663030973,'"4ea8868e370e9c18ba32215f42af6f75"');
INSERT INTO "quiesce_variables" VALUES('default/retrying','key',1798208662982744,'"343843e97b2465417eeb0913bdf1d710"');
INSERT INTO "quiesce_variables" VALUES('default/schedule:sync:f6cad37b','watermark',1798208663158865,'1');
INSERT INTO "quiesce_variables" VALUES('default/sleeping','key',1798208662968346,'"010299e76403b56ad2b19a9f1d1c9144"');
INSERT INTO "quiesce_variables" VALUES('default/waiting','key',1798208663015149,'"4e88f17447481d7408e2f71b066954fd"');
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
