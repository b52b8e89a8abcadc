-- A store that release 0.1.0 made, from pg_dump, less its settings and the name of its schema.

CREATE TABLE cdcat_counts (
    exam integer NOT NULL,
    serial bigint NOT NULL,
    counts text NOT NULL
);

CREATE TABLE cdcat_exams (
    id integer NOT NULL,
    name text NOT NULL,
    seed bigint NOT NULL,
    fingerprint text NOT NULL,
    design text NOT NULL,
    pilot text NOT NULL,
    bank text NOT NULL
);

CREATE SEQUENCE cdcat_exams_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE cdcat_exams_id_seq OWNED BY cdcat_exams.id;

CREATE TABLE cdcat_schema (
    version integer NOT NULL
);

CREATE TABLE cdcat_sessions (
    exam integer NOT NULL,
    examinee text NOT NULL,
    background text NOT NULL
);

CREATE TABLE cdcat_steps (
    exam integer NOT NULL,
    examinee text NOT NULL,
    item text NOT NULL,
    serial bigint NOT NULL,
    answer smallint,
    demand double precision,
    totals text NOT NULL
);

ALTER TABLE ONLY cdcat_exams ALTER COLUMN id SET DEFAULT nextval('cdcat_exams_id_seq'::regclass);

INSERT INTO cdcat_counts VALUES
	(1, 0, '[[0,0,0,0,0,0,0,0,0,0,0,0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.1]]'),
	(2, 0, '[[0,0,0,0,0,0,0,0,0,0,0,0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.1]]');

INSERT INTO cdcat_exams VALUES
	(1, 'lottery', 3, 'ae3f774b317ec9a31702278bd61a3e9b', '{"estimator":"map","exposure":{"method":"sympson-hetter","rate":0.4},"index":"gdi","max_items":3,"min_items":1}', '{"items":[],"rate":null}', '{
  "format": "cdcat-bank",
  "version": 1,
  "attributes": ["A1", "A2"],
  "hierarchy": [],
  "prior": {"00": 0.25, "01": 0.25, "10": 0.25, "11": 0.25},
  "items": [
    {"id": "item1", "model": "dina", "q": [1, 0], "levels": [0.10461655395858205, 0.9328617756025359], "metadata": {}},
    {"id": "item2", "model": "dina", "q": [0, 1], "levels": [0.21697209676121804, 0.9176594155105191], "metadata": {}},
    {"id": "item3", "model": "dina", "q": [1, 1], "levels": [0.14322252134137703, 0.7639898901836103], "metadata": {}},
    {"id": "item4", "model": "dina", "q": [1, 0], "levels": [0.12885892251788872, 0.9299068652499394], "metadata": {}},
    {"id": "item5", "model": "dina", "q": [1, 1], "levels": [0.07053230302069463, 0.7706493741299713], "metadata": {}},
    {"id": "item6", "model": "dina", "q": [1, 1], "levels": [0.1324370934462918, 0.8533988566450137], "metadata": {}},
    {"id": "item7", "model": "dina", "q": [1, 1], "levels": [0.12529595395205906, 0.8563706361200454], "metadata": {}},
    {"id": "item8", "model": "dina", "q": [1, 0], "levels": [0.11194284702842879, 0.8775880317084269], "metadata": {}},
    {"id": "item9", "model": "dina", "q": [0, 1], "levels": [0.1517886478058872, 0.9122502101915901], "metadata": {}},
    {"id": "item10", "model": "dina", "q": [1, 0], "levels": [0.0807529647034946, 0.8040581834998203], "metadata": {}},
    {"id": "item11", "model": "dina", "q": [1, 0], "levels": [0.060861720391354825, 0.7928426639392199], "metadata": {}},
    {"id": "item12", "model": "dina", "q": [0, 1], "levels": [0.05904574384206223, 0.8032237619421576], "metadata": {}}
  ]
}
'),
	(2, 'Größen', 4, 'ae3f774b317ec9a31702278bd61a3e9b', '{"estimator":"map","index":{"function":"spread"},"max_items":2,"min_items":1}', '{"items":[],"rate":null}', '{
  "format": "cdcat-bank",
  "version": 1,
  "attributes": ["A1", "A2"],
  "hierarchy": [],
  "prior": {"00": 0.25, "01": 0.25, "10": 0.25, "11": 0.25},
  "items": [
    {"id": "item1", "model": "dina", "q": [1, 0], "levels": [0.10461655395858205, 0.9328617756025359], "metadata": {}},
    {"id": "item2", "model": "dina", "q": [0, 1], "levels": [0.21697209676121804, 0.9176594155105191], "metadata": {}},
    {"id": "item3", "model": "dina", "q": [1, 1], "levels": [0.14322252134137703, 0.7639898901836103], "metadata": {}},
    {"id": "item4", "model": "dina", "q": [1, 0], "levels": [0.12885892251788872, 0.9299068652499394], "metadata": {}},
    {"id": "item5", "model": "dina", "q": [1, 1], "levels": [0.07053230302069463, 0.7706493741299713], "metadata": {}},
    {"id": "item6", "model": "dina", "q": [1, 1], "levels": [0.1324370934462918, 0.8533988566450137], "metadata": {}},
    {"id": "item7", "model": "dina", "q": [1, 1], "levels": [0.12529595395205906, 0.8563706361200454], "metadata": {}},
    {"id": "item8", "model": "dina", "q": [1, 0], "levels": [0.11194284702842879, 0.8775880317084269], "metadata": {}},
    {"id": "item9", "model": "dina", "q": [0, 1], "levels": [0.1517886478058872, 0.9122502101915901], "metadata": {}},
    {"id": "item10", "model": "dina", "q": [1, 0], "levels": [0.0807529647034946, 0.8040581834998203], "metadata": {}},
    {"id": "item11", "model": "dina", "q": [1, 0], "levels": [0.060861720391354825, 0.7928426639392199], "metadata": {}},
    {"id": "item12", "model": "dina", "q": [0, 1], "levels": [0.05904574384206223, 0.8032237619421576], "metadata": {}}
  ]
}
');

INSERT INTO cdcat_schema VALUES
	(1);

INSERT INTO cdcat_sessions VALUES
	(1, '0', '{}'),
	(1, '1', '{}'),
	(1, '2', '{}'),
	(1, '3', '{}'),
	(1, '4', '{}'),
	(1, '5', '{}'),
	(1, '6', '{}'),
	(1, '7', '{}'),
	(2, 'Zoë', '{}');

INSERT INTO cdcat_steps VALUES
	(1, '0', 'item1', 1, 0, 1, '[1.0, 1.0, 0.0, 0.0, 0.1]'),
	(1, '0', 'item9', 2, 1, 1, '[1.0, 2.0, 0.0, 0.0, 0.1]'),
	(1, '0', 'item12', 3, 1, 1, '[1.0, 3.0, 0.0, 0.0, 0.1]'),
	(1, '1', 'item4', 4, 1, 1, '[2.0, 4.0, 0.0, 0.0, 0.1]'),
	(1, '1', 'item7', 5, 1, 1, '[2.0, 5.0, 0.0, 0.0, 0.1]'),
	(1, '1', 'item6', 6, 0, 1, '[2.0, 6.0, 0.0, 0.0, 0.1]'),
	(1, '2', 'item1', 7, 1, 2, '[3.0, 7.0, 1.0, 0.0, 0.1]'),
	(1, '2', 'item9', 8, 0, 2, '[3.0, 8.0, 2.0, 0.0, 0.1]'),
	(1, '2', 'item4', 9, 1, 2, '[3.0, 9.0, 3.0, 0.0, 0.1]'),
	(1, '3', 'item8', 10, 0, 1, '[4.0, 10.0, 3.0, 0.0, 0.1]'),
	(1, '3', 'item12', 11, 1, 2, '[4.0, 11.0, 4.0, 0.0, 0.1]'),
	(1, '3', 'item11', 12, 1, 1, '[4.0, 12.0, 4.0, 0.0, 0.1]'),
	(1, '4', 'item8', 13, 1, 2, '[5.0, 13.0, 5.0, 0.0, 0.1]'),
	(1, '4', 'item7', 14, 1, 2, '[5.0, 14.0, 6.0, 0.0, 0.1]'),
	(1, '4', 'item6', 15, 0, 2, '[5.0, 15.0, 7.0, 0.0, 0.1]'),
	(1, '5', 'item1', 16, 1, 3, '[6.0, 16.0, 9.0, 0.0, 0.1]'),
	(1, '5', 'item9', 17, 0, 3, '[6.0, 17.0, 11.0, 0.0, 0.1]'),
	(1, '5', 'item4', 18, 1, 3, '[6.0, 18.0, 13.0, 0.0, 0.1]'),
	(1, '6', 'item8', 19, 0, 3, '[7.0, 19.0, 15.0, 0.0, 0.1]'),
	(1, '7', 'item1', 20, 1, 4, '[8.0, 20.0, 18.0, 0.0, 0.1]'),
	(1, '7', 'item9', 21, NULL, 4, '[8.0, 21.0, 21.0, 0.0, 0.1]'),
	(2, 'Zoë', 'item12', 1, NULL, 0, '[1.0, 1.0, 0.0, 0.0, 0.1]');

SELECT pg_catalog.setval('cdcat_exams_id_seq', 2, true);

ALTER TABLE ONLY cdcat_counts
    ADD CONSTRAINT cdcat_counts_pkey PRIMARY KEY (exam);

ALTER TABLE ONLY cdcat_exams
    ADD CONSTRAINT cdcat_exams_name_key UNIQUE (name);

ALTER TABLE ONLY cdcat_exams
    ADD CONSTRAINT cdcat_exams_pkey PRIMARY KEY (id);

ALTER TABLE ONLY cdcat_sessions
    ADD CONSTRAINT cdcat_sessions_pkey PRIMARY KEY (exam, examinee);

ALTER TABLE ONLY cdcat_steps
    ADD CONSTRAINT cdcat_steps_exam_serial_key UNIQUE (exam, serial);

ALTER TABLE ONLY cdcat_steps
    ADD CONSTRAINT cdcat_steps_pkey PRIMARY KEY (exam, examinee, item);

ALTER TABLE ONLY cdcat_counts
    ADD CONSTRAINT cdcat_counts_exam_fkey FOREIGN KEY (exam) REFERENCES cdcat_exams(id);

ALTER TABLE ONLY cdcat_sessions
    ADD CONSTRAINT cdcat_sessions_exam_fkey FOREIGN KEY (exam) REFERENCES cdcat_exams(id);

ALTER TABLE ONLY cdcat_steps
    ADD CONSTRAINT cdcat_steps_exam_examinee_fkey FOREIGN KEY (exam, examinee) REFERENCES cdcat_sessions(exam, examinee);

