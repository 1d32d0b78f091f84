// The tables, as the steps that made them. A new database takes every step, so it cannot differ
// from one that was migrated.
#pragma once

#include "psched/database/sqlite.h"

namespace psched::db {

inline constexpr int kNewestSchema = 3;

// Zero for a new file. Throws Error for one that this release does not know.
int schema_version(const Sqlite& sqlite);
// To kNewestSchema, in one transaction. After a failure, closing the connection rolls it back.
void migrate(const Sqlite& sqlite);

}  // namespace psched::db
