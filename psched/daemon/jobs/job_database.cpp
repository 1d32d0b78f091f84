#include "psched/daemon/jobs/job_database.h"

#include "psched/database/columns.h"
#include "psched/protocol/json_codec.h"

namespace psched::daemon {
namespace {

using db::stored;

constexpr int kJobSchemaVersion = 1;
// States and orders are stored by their numbers.
constexpr const char* kJobSchema = R"(
  CREATE TABLE jobs (id INTEGER PRIMARY KEY, record TEXT NOT NULL, held INTEGER,
                     hold_is_imposed INTEGER);
  CREATE TABLE tasks (job INTEGER, position INTEGER, state INTEGER, pending_order INTEGER,
                      runs INTEGER, retries INTEGER, apid INTEGER, started INTEGER, ended INTEGER,
                      status INTEGER, ending TEXT, out_of_memory INTEGER, cpu_time INTEGER,
                      system_time INTEGER, peak_memory INTEGER, held INTEGER, leased INTEGER,
                      PRIMARY KEY (job, position)) WITHOUT ROWID;
  CREATE TABLE steps (job INTEGER, position INTEGER, number INTEGER, step TEXT,
                      PRIMARY KEY (job, position, number)) WITHOUT ROWID;
  PRAGMA user_version = 1)";

template <NamedEnum E>
E enum_in(const db::Statement& row, int column) {
  const auto value = static_cast<std::size_t>(row.integer(column));
  if (value >= names_of(E{}).size()) throw Error("a task has the unknown state {}", value);
  return static_cast<E>(value);
}

TaskRecord task_in(const db::Statement& row) {
  return {.state = enum_in<TaskState>(row, 2),
          .pending_order = enum_in<PendingOrder>(row, 3),
          .runs = static_cast<unsigned>(row.integer(4)),
          .retries = static_cast<unsigned>(row.integer(5)),
          .apid = Apid(row.integer(6)),
          .started = db::time_or_null_in(row, 7),
          .ended = db::time_or_null_in(row, 8),
          .status = static_cast<int>(row.integer(9)),
          .ending = row.text(10),
          .out_of_memory = row.integer(11) != 0,
          .use = {Duration(row.integer(12)), Duration(row.integer(13)),
                  static_cast<Bytes>(row.integer(14))},
          .held = row.integer(15) != 0,
          .leased = row.integer(16) != 0};
}

void put_task(db::Statement& insert, Apid job, unsigned position, const TaskRecord& task) {
  insert
      .with(stored(job), position, static_cast<int>(task.state),
            static_cast<int>(task.pending_order), task.runs, task.retries, stored(task.apid),
            stored(task.started), stored(task.ended), task.status, task.ending, task.out_of_memory,
            stored(task.use.cpu_time), stored(task.use.system_time),
            static_cast<std::int64_t>(task.use.peak_memory), task.held, task.leased)
      .step();
}

}  // namespace

JobRecord read_job_record(Apid id, std::string_view text) {
  auto record = protocol::from_json_text<JobRecord>(text);
  if (record.format > JobRecord::kFormat) throw Error("a later release wrote it");
  check_record(record.application);
  if (record.id != id || record.owner.groups.empty() ||
      record.owner.uid != record.application.posting.uid) {
    throw Error("its id or its owner is wrong");
  }
  return record;
}

JobDatabase::JobDatabase(const std::string& path) : sqlite_(path) {
  sqlite_.execute("PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 131072");
  if (version() > kJobSchemaVersion) throw Error("a later release wrote it");
}

int JobDatabase::version() const {
  db::Statement select = sqlite_.prepare("PRAGMA user_version");
  select.step();
  return static_cast<int>(select.integer(0));
}

std::vector<Job> JobDatabase::load(const std::function<void(Apid, const char*)>& damaged) const {
  std::vector<Job> jobs;
  if (version() == 0) return jobs;
  for (db::Statement row = sqlite_.prepare("SELECT * FROM jobs ORDER BY id"); row.step();) {
    const Apid id{static_cast<std::uint64_t>(row.integer(0))};
    try {
      Job job(read_job_record(id, row.text(1)));
      if (const auto held = row.integer_or_null(2))
        job.apply({.held = *held != 0, .hold_is_imposed = row.integer(3) != 0});
      add_changes(job);
      jobs.push_back(std::move(job));
    } catch (const Error& error) {
      damaged(id, error.what());
    }
  }
  return jobs;
}

void JobDatabase::add_changes(Job& job) const {
  db::Statement task = sqlite_.prepare("SELECT * FROM tasks WHERE job = ?");
  for (task.with(stored(job.id())); task.step();) {
    const auto position = static_cast<unsigned>(task.integer(1));
    job.apply({.ranges = {{position, position}}, .tasks = task_in(task)});
  }
  db::Statement step = sqlite_.prepare("SELECT position, step FROM steps WHERE job = ?");
  for (step.with(stored(job.id())); step.step();) {
    job.apply({.step = StepChange{static_cast<unsigned>(step.integer(0)),
                                  protocol::from_json_text<protocol::StepStatus>(step.text(1))}});
  }
}

void JobDatabase::read(const TaskSet& wanted, JobStore::Tasks& found) const {
  db::Statement row = sqlite_.prepare("SELECT * FROM tasks WHERE job = ? AND position = ?");
  sqlite_.execute("BEGIN");
  for (const unsigned position : wanted.positions.value()) {
    if (row.with(stored(wanted.job), position).step()) found[{wanted.job, position}] = task_in(row);
  }
  sqlite_.execute("COMMIT");
}

void JobDatabase::write(const Batch& batch) {
  sqlite_.execute("BEGIN IMMEDIATE");
  if (version() == 0) sqlite_.execute(kJobSchema);
  const auto run = [this](const char* statement, const auto&... values) {
    sqlite_.prepare(statement).with(values...).step();
  };
  for (const JobRecord& record : batch.created)
    run("INSERT OR IGNORE INTO jobs (id, record) VALUES (?, ?)", stored(record.id),
        protocol::to_json_text(record));
  db::Statement put =
      sqlite_.prepare("REPLACE INTO tasks VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)");
  for (const auto& [job, change] : batch.changes) {
    const std::int64_t id = stored(job);
    if (change.record)
      run("UPDATE jobs SET record = ? WHERE id = ?", protocol::to_json_text(*change.record), id);
    if (change.held) {
      run("UPDATE jobs SET held = ?, hold_is_imposed = ? WHERE id = ?", *change.held,
          change.hold_is_imposed, id);
    }
    if (const auto& step = change.step) {
      run("REPLACE INTO steps VALUES (?, ?, ?, ?)", id, step->position, step->step.number,
          protocol::to_json_text(step->step));
    }
    for (const auto& [first, last] : change.ranges) {
      for (unsigned position = first; position <= last; ++position)
        put_task(put, job, position, change.tasks);
      if (change.tasks.state == TaskState::waiting)
        run("DELETE FROM steps WHERE job = ? AND position BETWEEN ? AND ?", id, first, last);
    }
  }
  for (const Apid job : batch.erased) {
    run("DELETE FROM jobs WHERE id = ?", stored(job));
    run("DELETE FROM tasks WHERE job = ?", stored(job));
    run("DELETE FROM steps WHERE job = ?", stored(job));
  }
  sqlite_.execute("COMMIT");
}

}  // namespace psched::daemon
