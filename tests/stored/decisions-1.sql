BEGIN TRANSACTION;
CREATE TABLE decisions (
        id INTEGER PRIMARY KEY, action INTEGER NOT NULL, result TEXT NOT NULL, map TEXT NOT NULL,
        reader TEXT NOT NULL, time TEXT NOT NULL, version INTEGER NOT NULL, decision TEXT NOT NULL
    );
INSERT INTO "decisions" VALUES(1,1,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"accept","slice_index":0}');
INSERT INTO "decisions" VALUES(2,2,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"reject","reason":"Motion","slice_index":0}');
INSERT INTO "decisions" VALUES(3,2,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"exclude frame","frame":2,"reason":"Ectopic beat"}');
INSERT INTO "decisions" VALUES(4,2,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"level","level":"basal","slice_index":0}');
INSERT INTO "decisions" VALUES(5,2,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"pair","post":null,"slice_index":0}');
INSERT INTO "decisions" VALUES(6,2,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"comment","text":"Seen","slice_index":0}');
INSERT INTO "decisions" VALUES(7,2,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"exclude segment","segment":11,"reason":"","slice_index":0}');
INSERT INTO "decisions" VALUES(8,2,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"region","name":"liver","contour":[[9.5,9.5],[9.5,13.5],[13.5,13.5],[13.5,9.5]],"slice_index":0}');
INSERT INTO "decisions" VALUES(9,2,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"contours","heart":{"endocardium":[[15.0,12.0],[13.5,14.6],[10.5,14.6],[9.0,12.0],[10.5,9.4],[13.5,9.4]],"epicardium":[[18.0,12.0],[15.0,17.2],[9.0,17.2],[6.0,12.0],[9.0,6.8],[15.0,6.8]],"rv_anterior":[12.0,6.0],"rv_inferior":[6.0,14.0],"right_ventricle":[],"level":"mid","contour_doubt_mm":0.0,"swap_chance":0.0},"slice_index":0}');
INSERT INTO "decisions" VALUES(10,2,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"exclude frame","frame":4,"reason":""}');
INSERT INTO "decisions" VALUES(11,11,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"withdraw","decision":{"kind":"exclude frame","frame":4,"reason":""}}');
INSERT INTO "decisions" VALUES(12,12,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"comment","text":"Wrong","slice_index":0}');
INSERT INTO "decisions" VALUES(13,13,'series-6311659bf1','0bc9ada30e6f7e4e7ade84a4e3c159a65c1c1b68f83361317580c2f59c5fb585','AB','2027-01-06T05:43:45+00:00',1,'{"kind":"undo","entry":12}');
CREATE INDEX decisions_by_result ON decisions (result);
CREATE TRIGGER decisions_no_update BEFORE update ON decisions
        BEGIN SELECT RAISE(ABORT, 'decisions are only ever added'); END;
CREATE TRIGGER decisions_no_delete BEFORE delete ON decisions
        BEGIN SELECT RAISE(ABORT, 'decisions are only ever added'); END;
COMMIT;
