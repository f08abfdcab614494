BEGIN TRANSACTION;
CREATE TABLE kickoff_activity (
	hour BIGINT NOT NULL, 
	outcome VARCHAR(20) NOT NULL, 
	total BIGINT NOT NULL, 
	timed BIGINT NOT NULL, 
	lateness BIGINT NOT NULL, 
	max_lateness BIGINT NOT NULL, 
	PRIMARY KEY (hour, outcome)
);
CREATE TABLE kickoff_alerts (
	chain INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	kind VARCHAR(20) NOT NULL, 
	since BIGINT NOT NULL
);
CREATE TABLE kickoff_audit (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	at BIGINT NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	target TEXT NOT NULL
);
CREATE TABLE kickoff_chains (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name VARCHAR(190), 
	process VARCHAR(190), 
	definition BIGINT, 
	generation BIGINT DEFAULT '1' NOT NULL, 
	last_generation BIGINT, 
	revision BIGINT DEFAULT '0' NOT NULL, 
	status VARCHAR(20) DEFAULT 'active' NOT NULL, 
	reason TEXT, 
	owner BIGINT DEFAULT '0' NOT NULL, 
	lane VARCHAR(20) DEFAULT '' NOT NULL, 
	wake_at BIGINT, 
	pinned TEXT, 
	slot BIGINT, 
	runs BIGINT DEFAULT '0' NOT NULL, 
	crashes INTEGER DEFAULT '0' NOT NULL, 
	claimed_at BIGINT, 
	began_at BIGINT, 
	queued_at BIGINT, 
	edited_at BIGINT, 
	created_at BIGINT, 
	succeeded_at BIGINT, 
	failed_at BIGINT, 
	failing_since BIGINT, 
	watched SMALLINT, 
	has_mail SMALLINT, 
	has_runs SMALLINT, 
	concurrency INTEGER, 
	head BIGINT, 
	parent BIGINT, 
	caller VARCHAR(190), 
	origin VARCHAR(20), 
	group_name VARCHAR(190), 
	source TEXT, 
	given TEXT, 
	settled TEXT, 
	state TEXT
);
INSERT INTO "kickoff_chains" VALUES(1,'retrying','TimerKickoff',1,1,NULL,0,'active',NULL,0,'underWay',1799053800000000,NULL,1799053200000000,0,0,NULL,1799053200000000,NULL,NULL,1799053200000000,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,'{"interval":"PT1H","timezone":"UTC","task":"tests.support.tasks:perform","retries":1,"retryDelay":"PT10M"}','{"name":"retrying","interval":"PT1H","timezone":"UTC","task":"tests.support.tasks:perform","retries":1,"retryDelay":"PT10M","startDate":"2027-01-04T09:00:00Z"}','{"version":1,"input":{"schedule":{"name":"retrying","interval":"PT1H","timezone":"UTC","task":"tests.support.tasks:perform","retries":1,"retryDelay":"PT10M","startDate":"2027-01-04T09:00:00Z"},"slot":"2027-01-04T09:00:00Z","runs":0},"lastFrame":6,"frames":[[1,0,null,1,null],[3,2,1,null,null],[4,7,3,null,null],[5,8,4,0,null],[6,9,5,{"request":{"name":"retrying","interval":"PT1H","timezone":"UTC","task":"tests.support.tasks:perform","retries":1,"retryDelay":"PT10M","startDate":"2027-01-04T09:00:00Z"},"attempt":2},null]],"timers":[[6,1799053800000000]],"progress":{"variables":{},"trail":[{"activity":1,"at":1799053200000000},{"activity":9,"at":1799053200000000,"error":"ValueError: the disk is on fire","attempt":1,"began":1799053200000000,"node":"test"}],"agenda":[],"calls":[],"successor":null,"outcome":null,"output":null,"fault":null}}');
INSERT INTO "kickoff_chains" VALUES(2,'paused','TimerKickoff',1,2,NULL,1,'paused',NULL,0,'',NULL,NULL,1799054400000000,1,0,NULL,NULL,NULL,NULL,1799053200000000,1799053200000000,NULL,NULL,NULL,NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,'{"cron":"*/20 * * * *","timezone":"Europe/Berlin"}','{"name":"paused","cron":"*/20 * * * *","timezone":"Europe/Berlin","startDate":"2027-01-04T10:00:00+01:00"}','{"version":1,"input":{"schedule":{"name":"paused","cron":"*/20 * * * *","timezone":"Europe/Berlin","startDate":"2027-01-04T10:00:00+01:00"},"slot":"2027-01-04T09:20:00Z","runs":1},"lastFrame":2,"frames":[[1,0,null,0,null],[2,1,1,null,null]],"timers":[[2,1799054400000000]]}');
INSERT INTO "kickoff_chains" VALUES(3,'bpel','BpelKickoff',6,2,NULL,0,'active',NULL,0,'',1799055900000000,NULL,NULL,1,0,NULL,1799053200000000,NULL,NULL,1799053200000000,1799053200000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"version":1,"input":{"operation":"initiate","message":{"payload":"<ns0:TimerKickoffProcessRequest xmlns:ns0=\"urn:kickoff:examples:BpelKickoff\"><ns0:startDate>2027-01-04T09:45:00Z</ns0:startDate><ns0:interval>PT45M</ns0:interval></ns0:TimerKickoffProcessRequest>"}},"lastFrame":4,"frames":[[1,0,null,null,{" endpoint client":null," endpoint Myself":null}],[2,1,1,1,null],[4,3,2,null,null]],"timers":[[4,1799055900000000]],"progress":{"variables":{"inputVariable":{"payload":"<ns0:TimerKickoffProcessRequest xmlns:ns0=\"urn:kickoff:examples:BpelKickoff\"><ns0:startDate>2027-01-04T09:45:00Z</ns0:startDate><ns0:interval>PT45M</ns0:interval></ns0:TimerKickoffProcessRequest>"},"outputVariable":null,"InvokeMyself_initiate_InputVariable":null},"trail":[{"activity":2,"at":1799053200000000}],"agenda":[],"calls":[],"successor":null,"outcome":null,"output":null,"fault":null},"conversation":{"isStarting":false,"starter":null,"deferred":[],"requests":[],"keys":[],"unsettled":[]}}');
INSERT INTO "kickoff_chains" VALUES(4,'parent','Parent',3,1,NULL,0,'active',NULL,0,'',NULL,NULL,NULL,0,0,NULL,1799053200000000,NULL,NULL,1799053200000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"version":1,"input":{},"lastFrame":2,"frames":[[1,0,null,0,null],[2,1,1,{"request":{"process":"Child"},"attempt":1,"child":true},null]],"timers":[]}');
INSERT INTO "kickoff_chains" VALUES(5,'branches','Branches',4,1,NULL,0,'active',NULL,0,'',1799053800000000,NULL,NULL,0,0,NULL,1799053200000000,NULL,NULL,1799053200000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"version":1,"input":{},"lastFrame":11,"frames":[[1,0,null,1,null],[3,2,1,0,null],[4,3,3,null,null],[6,7,4,0,null],[7,10,4,0,null],[9,8,6,null,null],[10,11,7,null,null]],"timers":[[9,1799053800000000],[10,1799055000000000]],"progress":{"variables":{"total":2},"trail":[{"activity":1,"at":1799053200000000},{"activity":5,"at":1799053260000000},{"activity":6,"at":1799053260000000}],"agenda":[],"calls":[],"successor":null,"outcome":null,"output":null,"fault":null}}');
INSERT INTO "kickoff_chains" VALUES(6,'approval','Approval',5,1,NULL,0,'active',NULL,0,'',NULL,NULL,NULL,0,0,NULL,1799053200000000,NULL,NULL,1799053200000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"version":1,"input":{"order":7},"lastFrame":2,"frames":[[1,0,null,0,null],[2,1,1,null,null]],"timers":[],"conversation":{"isStarting":false,"starter":null,"deferred":[],"requests":[],"keys":[[2,["0e0d32e30060409e97e142bbde12db57"]]],"unsettled":[]}}');
INSERT INTO "kickoff_chains" VALUES(7,NULL,'Child',2,1,NULL,0,'active',NULL,0,'',1799054400000000,NULL,NULL,0,0,NULL,NULL,NULL,NULL,1799053200000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,4,'[4,1,2,1,1]',NULL,NULL,NULL,NULL,NULL,'{"version":1,"input":{},"lastFrame":2,"frames":[[1,0,null,0,null],[2,1,1,null,null]],"timers":[[2,1799054400000000]]}');
CREATE TABLE kickoff_credentials (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	kind VARCHAR(20) NOT NULL, 
	name VARCHAR(190) NOT NULL, 
	role VARCHAR(20) NOT NULL, 
	digest VARCHAR(190) NOT NULL, 
	created_at BIGINT NOT NULL, 
	expires_at BIGINT
);
CREATE TABLE kickoff_definitions (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	kind VARCHAR(20) NOT NULL, 
	name VARCHAR(190) NOT NULL, 
	version INTEGER NOT NULL, 
	digest VARCHAR(64), 
	format VARCHAR(20), 
	source TEXT, 
	created_at BIGINT NOT NULL, 
	body TEXT
);
INSERT INTO "kickoff_definitions" VALUES(1,'process','TimerKickoff',1,'88e901c10fd912bde317400b0cff5429c537528593e7d596f3b4c87bdba1f66d','yaml',NULL,1799053200000000,'{"description":"Waits for a slot, runs the activity, catches up past missed slots and re-instantiates itself.","inputs":"schedule","sequence":[{"name":"wait for the slot","wait":{"until":"{{ slot | jittered(schedule) }}"}},{"if":"{{ slot is too_late(schedule, now) }}","then":[{"name":"skip to a slot that is in time","reinstantiate":"{{ slot | skip(schedule, runs, began, now) }}"}],"elseif":[{"if":"{{ ''allowConcurrent'' in schedule }}","then":[{"reinstantiate":"{{ slot | catch_up(schedule, runs, began, now) }}"},{"name":"run the activity","invoke":"schedule"}]}],"else":[{"scope":[{"name":"run the activity","invoke":"schedule"},{"reinstantiate":"{{ slot | catch_up(schedule, runs, began, now) }}"}],"faultHandlers":{"catchAll":[{"reinstantiate":"{{ slot | catch_up(schedule, runs, began, now) }}"},"rethrow"]}}]}]}');
INSERT INTO "kickoff_definitions" VALUES(2,'process','Child',1,'509d255793c88e150d356619ee06562e92de89c6998e935c487eae0d954d3311','yaml',NULL,1799053200000000,'{"sequence":[{"wait":{"for":"PT20M"}}],"output":"done"}');
INSERT INTO "kickoff_definitions" VALUES(3,'process','Parent',1,'62122167bb5920b763d4d1f16241cd05ad05237f85a48da09b18190374d3dd50','yaml',NULL,1799053200000000,'{"sequence":[{"invoke":{"process":"Child"},"output":"answer"}],"output":"{{ answer }}"}');
INSERT INTO "kickoff_definitions" VALUES(4,'process','Branches',1,'87abc619a21d87729f6e7a905dbaca0dfc3d86cf0dd2caf4948e426c1987a483','yaml',NULL,1799053200000000,'{"variables":{"total":1},"sequence":[{"flow":[[{"wait":{"for":"PT1M"}},{"assign":{"total":"{{ total + 1 }}"}}],[{"wait":{"for":"PT10M"}},{"assign":{"total":"{{ total + 10 }}"}}],[{"wait":{"for":"PT30M"}},{"assign":{"total":"{{ total + 30 }}"}}]]}],"output":"{{ total }}"}');
INSERT INTO "kickoff_definitions" VALUES(5,'process','Approval',1,'586ca406ff3bfea0613c5f4a86f4e4e88e4cea5f42b0d3d99bf5c67c7581cb46','yaml',NULL,1799053200000000,'{"inputs":{"order":"integer"},"sequence":[{"receive":"approve","match":{"order":"{{ order }}"},"output":"approval"}],"output":"{{ approval.by }}"}');
INSERT INTO "kickoff_definitions" VALUES(6,'process','BpelKickoff',1,'70541d5b4c12846e3ab87aa27ca0eb37a37833fdb1beab0ef760924853844619','bpel',NULL,1799053200000000,'{"file":"BpelKickoff.bpel","process":"<process xmlns=\"http://schemas.xmlsoap.org/ws/2003/03/business-process/\" xmlns:bpws=\"http://schemas.xmlsoap.org/ws/2003/03/business-process/\" xmlns:xp20=\"http://www.oracle.com/XSL/Transform/java/oracle.tip.pc.services.functions.Xpath20\" xmlns:ora=\"http://schemas.oracle.com/xpath/extension\" xmlns:client=\"urn:kickoff:examples:BpelKickoff\" name=\"BpelKickoff\" targetNamespace=\"urn:kickoff:examples:BpelKickoff\">\n  <documentation>Runs at startDate, and again after every interval. Slots that an outage passes over are skipped.</documentation>\n\n  <partnerLinks>\n    <partnerLink name=\"client\" partnerLinkType=\"client:BpelKickoff\" myRole=\"BpelKickoffProvider\" partnerRole=\"BpelKickoffRequester\"/>\n    <partnerLink name=\"Myself\" partnerLinkType=\"client:BpelKickoff\" partnerRole=\"BpelKickoffProvider\"/>\n  </partnerLinks>\n\n  <variables>\n    <variable name=\"inputVariable\" messageType=\"client:BpelKickoffRequestMessage\"/>\n    <variable name=\"outputVariable\" messageType=\"client:BpelKickoffResponseMessage\"/>\n    <variable name=\"InvokeMyself_initiate_InputVariable\" messageType=\"client:BpelKickoffRequestMessage\"/>\n  </variables>\n\n  <sequence name=\"main\">\n    <receive name=\"receiveInput\" partnerLink=\"client\" portType=\"client:BpelKickoff\" operation=\"initiate\" variable=\"inputVariable\" createInstance=\"yes\"/>\n\n    <wait name=\"WaitForStartDate\" until=\"string(bpws:getVariableData(''inputVariable'',''payload'',''/client:TimerKickoffProcessRequest/client:startDate''))\"/>\n\n    \n    <assign name=\"DoTheWork\">\n      <copy>\n        <from expression=\"concat(''Instance '', ora:getInstanceId(), '' ran at '', xp20:current-dateTime())\"/>\n        <to variable=\"outputVariable\" part=\"payload\" query=\"/client:TimerKickoffProcessResponse/client:result\"/>\n      </copy>\n    </assign>\n\n    <assign name=\"AddInterval\">\n      <copy>\n        <from expression=\"xp20:add-dayTimeDuration-to-dateTime(string(bpws:getVariableData(''inputVariable'',''payload'',''/client:TimerKickoffProcessRequest/client:startDate'')),string(bpws:getVariableData(''inputVariable'',''payload'',''/client:TimerKickoffProcessRequest/client:interval'')))\"/>\n        <to variable=\"InvokeMyself_initiate_InputVariable\" part=\"payload\" query=\"/client:TimerKickoffProcessRequest/client:startDate\"/>\n      </copy>\n      <copy>\n        <from variable=\"inputVariable\" part=\"payload\" query=\"/client:TimerKickoffProcessRequest/client:interval\"/>\n        <to variable=\"InvokeMyself_initiate_InputVariable\" part=\"payload\" query=\"/client:TimerKickoffProcessRequest/client:interval\"/>\n      </copy>\n    </assign>\n\n    \n    <switch name=\"CheckInterval\">\n      <case condition=\"bpws:getVariableData(''InvokeMyself_initiate_InputVariable'',''payload'')/client:startDate &lt;= bpws:getVariableData(''inputVariable'',''payload'')/client:startDate\">\n        <throw faultName=\"client:intervalTooShort\"/>\n      </case>\n    </switch>\n\n    <while name=\"CatchUp\" condition=\"string(bpws:getVariableData(''InvokeMyself_initiate_InputVariable'',''payload'',''/client:TimerKickoffProcessRequest/client:startDate'')) &lt;= xp20:current-dateTime()\">\n      <assign name=\"SkipSlot\">\n        <copy>\n          <from expression=\"xp20:add-dayTimeDuration-to-dateTime(string(bpws:getVariableData(''InvokeMyself_initiate_InputVariable'',''payload'',''/client:TimerKickoffProcessRequest/client:startDate'')),string(bpws:getVariableData(''InvokeMyself_initiate_InputVariable'',''payload'',''/client:TimerKickoffProcessRequest/client:interval'')))\"/>\n          <to variable=\"InvokeMyself_initiate_InputVariable\" part=\"payload\" query=\"/client:TimerKickoffProcessRequest/client:startDate\"/>\n        </copy>\n      </assign>\n    </while>\n\n    <invoke name=\"InvokeMyself\" partnerLink=\"Myself\" portType=\"client:BpelKickoff\" operation=\"initiate\" inputVariable=\"InvokeMyself_initiate_InputVariable\"/>\n\n    <invoke name=\"callbackClient\" partnerLink=\"client\" portType=\"client:BpelKickoffCallback\" operation=\"onResult\" inputVariable=\"outputVariable\"/>\n  </sequence>\n</process>","timezone":"Etc/UTC","files":[["BpelKickoff.wsdl","<definitions xmlns=\"http://schemas.xmlsoap.org/wsdl/\" xmlns:client=\"urn:kickoff:examples:BpelKickoff\" xmlns:plnk=\"http://schemas.xmlsoap.org/ws/2003/05/partner-link/\" name=\"BpelKickoff\" targetNamespace=\"urn:kickoff:examples:BpelKickoff\">\n  <types>\n    <schema xmlns=\"http://www.w3.org/2001/XMLSchema\">\n      <import namespace=\"urn:kickoff:examples:BpelKickoff\" schemaLocation=\"BpelKickoff.xsd\"/>\n    </schema>\n  </types>\n\n  <message name=\"BpelKickoffRequestMessage\">\n    <part name=\"payload\" element=\"client:TimerKickoffProcessRequest\"/>\n  </message>\n  <message name=\"BpelKickoffResponseMessage\">\n    <part name=\"payload\" element=\"client:TimerKickoffProcessResponse\"/>\n  </message>\n\n  <portType name=\"BpelKickoff\">\n    <operation name=\"initiate\">\n      <input message=\"client:BpelKickoffRequestMessage\"/>\n    </operation>\n  </portType>\n  <portType name=\"BpelKickoffCallback\">\n    <operation name=\"onResult\">\n      <input message=\"client:BpelKickoffResponseMessage\"/>\n    </operation>\n  </portType>\n\n  <plnk:partnerLinkType name=\"BpelKickoff\">\n    <plnk:role name=\"BpelKickoffProvider\">\n      <plnk:portType name=\"client:BpelKickoff\"/>\n    </plnk:role>\n    <plnk:role name=\"BpelKickoffRequester\">\n      <plnk:portType name=\"client:BpelKickoffCallback\"/>\n    </plnk:role>\n  </plnk:partnerLinkType>\n</definitions>"],["BpelKickoff.xsd","<schema xmlns=\"http://www.w3.org/2001/XMLSchema\" targetNamespace=\"urn:kickoff:examples:BpelKickoff\" elementFormDefault=\"qualified\">\n  <element name=\"TimerKickoffProcessRequest\">\n    <complexType>\n      <sequence>\n        <element name=\"startDate\" type=\"dateTime\">\n          <annotation><documentation>The first run, such as 2027-01-04T09:00:00Z.</documentation></annotation>\n        </element>\n        <element name=\"interval\">\n          <annotation><documentation>The time between runs, such as PT30M.</documentation></annotation>\n          <simpleType>\n            <restriction base=\"duration\">\n              <minExclusive value=\"PT0S\"/>\n            </restriction>\n          </simpleType>\n        </element>\n      </sequence>\n    </complexType>\n  </element>\n  <element name=\"TimerKickoffProcessResponse\">\n    <complexType>\n      <sequence>\n        <element name=\"result\" type=\"string\"/>\n      </sequence>\n    </complexType>\n  </element>\n</schema>"]],"partners":{"client":{},"Myself":{"address":"http://localhost:80/orabpel/default/BpelKickoff/BpelKickoff"}},"isOracle":true}');
CREATE TABLE kickoff_file_problems (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	folder VARCHAR(64) NOT NULL, 
	file TEXT NOT NULL, 
	line INTEGER, 
	message TEXT NOT NULL, 
	seen_at BIGINT NOT NULL
);
CREATE TABLE kickoff_history (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	chain BIGINT NOT NULL, 
	generation BIGINT NOT NULL, 
	definition BIGINT NOT NULL, 
	outcome VARCHAR(20) NOT NULL, 
	ended_at BIGINT NOT NULL, 
	slot BIGINT, 
	slots BIGINT NOT NULL, 
	reason TEXT, 
	began_at BIGINT, 
	node VARCHAR(190), 
	origin VARCHAR(20), 
	detail TEXT
);
INSERT INTO "kickoff_history" VALUES(1,2,1,1,'completed',1799053200000000,1799053200000000,1,NULL,1799053200000000,'test',NULL,'{"version":1,"input":{"schedule":{"name":"paused","cron":"*/20 * * * *","timezone":"Europe/Berlin","startDate":"2027-01-04T10:00:00+01:00"},"slot":"2027-01-04T09:00:00Z","runs":0},"trail":[{"activity":1,"at":1799053200000000},{"activity":10,"at":1799053200000000}]}');
INSERT INTO "kickoff_history" VALUES(2,3,1,6,'completed',1799053200000000,NULL,0,NULL,1799053200000000,'test',NULL,'{"version":1,"input":{"operation":"initiate","message":{"payload":"<ns0:TimerKickoffProcessRequest xmlns:ns0=\"urn:kickoff:examples:BpelKickoff\"><ns0:startDate>2027-01-04T09:00:00Z</ns0:startDate><ns0:interval>PT45M</ns0:interval></ns0:TimerKickoffProcessRequest>"}},"trail":[{"activity":2,"at":1799053200000000},{"activity":3,"at":1799053200000000},{"activity":4,"at":1799053200000000},{"activity":5,"at":1799053200000000},{"activity":10,"at":1799053200000000},{"activity":11,"at":1799053200000000,"output":"nobody waits for this callback"}],"variables":{"inputVariable":{"payload":"<ns0:TimerKickoffProcessRequest xmlns:ns0=\"urn:kickoff:examples:BpelKickoff\"><ns0:startDate>2027-01-04T09:00:00Z</ns0:startDate><ns0:interval>PT45M</ns0:interval></ns0:TimerKickoffProcessRequest>"},"outputVariable":{"payload":"<ns0:TimerKickoffProcessResponse xmlns:ns0=\"urn:kickoff:examples:BpelKickoff\"><ns0:result>Instance 3.1 ran at 2027-01-04T09:00:00Z</ns0:result></ns0:TimerKickoffProcessResponse>"},"InvokeMyself_initiate_InputVariable":{"payload":"<ns0:TimerKickoffProcessRequest xmlns:ns0=\"urn:kickoff:examples:BpelKickoff\"><ns0:startDate>2027-01-04T09:45:00Z</ns0:startDate><ns0:interval>PT45M</ns0:interval></ns0:TimerKickoffProcessRequest>"}},"output":null,"fault":null}');
CREATE TABLE kickoff_inbox (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	chain BIGINT NOT NULL, 
	generation BIGINT NOT NULL, 
	sent_at BIGINT NOT NULL, 
	event TEXT NOT NULL
);
CREATE TABLE kickoff_mailboxes (
	process VARCHAR(190) NOT NULL, 
	kept INTEGER NOT NULL, 
	PRIMARY KEY (process)
);
INSERT INTO "kickoff_mailboxes" VALUES('Approval',0);
CREATE TABLE kickoff_marks (
	chain BIGINT NOT NULL, 
	generation BIGINT NOT NULL, 
	step VARCHAR(64) NOT NULL, 
	token BIGINT NOT NULL, 
	PRIMARY KEY (chain, generation, step)
);
CREATE TABLE kickoff_message_keys (
	digest VARCHAR(32) NOT NULL, 
	sent_at BIGINT NOT NULL, 
	message BIGINT NOT NULL, 
	PRIMARY KEY (digest, sent_at, message)
);
CREATE TABLE kickoff_messages (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	process VARCHAR(190) NOT NULL, 
	expires_at BIGINT NOT NULL, 
	envelope TEXT NOT NULL
);
CREATE TABLE kickoff_nodes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	label VARCHAR(190) NOT NULL, 
	machine VARCHAR(190), 
	pid INTEGER NOT NULL, 
	turn BIGINT NOT NULL, 
	started_at BIGINT NOT NULL, 
	seen_at BIGINT NOT NULL
);
CREATE TABLE kickoff_replies (
	ticket VARCHAR(32) NOT NULL, 
	sent_at BIGINT NOT NULL, 
	answer TEXT NOT NULL, 
	PRIMARY KEY (ticket)
);
CREATE TABLE kickoff_schema (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT kickoff_schema_pkc PRIMARY KEY (version_num)
);
INSERT INTO "kickoff_schema" VALUES('0005');
CREATE TABLE kickoff_sessions (
	digest VARCHAR(64) NOT NULL, 
	credential BIGINT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE kickoff_settings (
	name VARCHAR(190) NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "kickoff_settings" VALUES('installation','8d71e0ff43bf');
CREATE TABLE kickoff_waiters (
	digest VARCHAR(32) NOT NULL, 
	chain BIGINT NOT NULL, 
	generation BIGINT NOT NULL, 
	process VARCHAR(190) NOT NULL, 
	definition BIGINT NOT NULL, 
	PRIMARY KEY (digest, chain, generation)
);
INSERT INTO "kickoff_waiters" VALUES('0e0d32e30060409e97e142bbde12db57',6,1,'Approval',5);
CREATE INDEX kickoff_chains_due ON kickoff_chains (owner, lane, wake_at);
CREATE INDEX kickoff_chains_status ON kickoff_chains (status, id) WHERE status <> 'active';
CREATE INDEX kickoff_chains_watched ON kickoff_chains (watched) WHERE watched IS NOT NULL;
CREATE INDEX kickoff_chains_group ON kickoff_chains (group_name, id) WHERE group_name IS NOT NULL;
CREATE UNIQUE INDEX kickoff_chains_name ON kickoff_chains (name);
CREATE INDEX kickoff_chains_failing ON kickoff_chains (failing_since) WHERE failing_since IS NOT NULL;
CREATE INDEX kickoff_chains_parent ON kickoff_chains (parent, queued_at) WHERE parent IS NOT NULL;
CREATE INDEX kickoff_history_chain ON kickoff_history (chain, id);
CREATE INDEX kickoff_history_outcome ON kickoff_history (outcome, id) WHERE outcome <> 'completed';
CREATE UNIQUE INDEX kickoff_definitions_name ON kickoff_definitions (kind, name, version);
CREATE INDEX kickoff_inbox_instance ON kickoff_inbox (chain, generation);
CREATE INDEX kickoff_waiters_instance ON kickoff_waiters (chain, generation, digest);
CREATE INDEX kickoff_waiters_version ON kickoff_waiters (process, definition);
CREATE INDEX kickoff_messages_expiry ON kickoff_messages (expires_at);
CREATE INDEX kickoff_message_keys_message ON kickoff_message_keys (message);
CREATE INDEX kickoff_replies_age ON kickoff_replies (sent_at);
CREATE INDEX kickoff_credentials_digest ON kickoff_credentials (digest);
CREATE UNIQUE INDEX kickoff_credentials_name ON kickoff_credentials (kind, name);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('kickoff_definitions',6);
INSERT INTO "sqlite_sequence" VALUES('kickoff_chains',7);
INSERT INTO "sqlite_sequence" VALUES('kickoff_nodes',2590507039124242);
INSERT INTO "sqlite_sequence" VALUES('kickoff_history',2);
COMMIT;
