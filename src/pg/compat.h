/* Every difference between the PostgreSQL versions we support. */
#ifndef SIEVE_PG_COMPAT_H
#define SIEVE_PG_COMPAT_H

#include "postgres.h"

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "pg_sieve supports PostgreSQL 15 to 18"
#endif

#include "commands/explain.h"
#include "fmgr.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/* Version 15's macro does not export the function, and we hide what is not exported. */
#if PG_VERSION_NUM < 160000
#undef PG_FUNCTION_INFO_V1
#define PG_FUNCTION_INFO_V1(name)                                                                  \
	extern PGDLLEXPORT const Pg_finfo_record *pg_finfo_##name(void);                               \
	const Pg_finfo_record *pg_finfo_##name(void)                                                   \
	{                                                                                              \
		static const Pg_finfo_record record = {1};                                                 \
		return &record;                                                                            \
	}                                                                                              \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS)
#endif

/* A foreign path with no order, no outer path and no private data. */
#if PG_VERSION_NUM >= 180000
#define create_plain_foreign_path(root, rel, rows, startup, total, outer)                          \
	create_foreignscan_path(root, rel, NULL, rows, 0, startup, total, NIL, outer, NULL, NIL, NIL)
#elif PG_VERSION_NUM >= 170000
#define create_plain_foreign_path(root, rel, rows, startup, total, outer)                          \
	create_foreignscan_path(root, rel, NULL, rows, startup, total, NIL, outer, NULL, NIL, NIL)
#else
#define create_plain_foreign_path(root, rel, rows, startup, total, outer)                          \
	create_foreignscan_path(root, rel, NULL, rows, startup, total, NIL, outer, NULL, NIL)
#endif

#if PG_VERSION_NUM >= 180000
#define analyze_delay_point() vacuum_delay_point(true)
#else
#define analyze_delay_point() vacuum_delay_point()
#endif

#if PG_VERSION_NUM >= 160000
#define compat_copy_next_datum(sort, value, is_null)                                               \
	tuplesort_getdatum(sort, true, true, value, is_null, NULL)
#else
#define compat_copy_next_datum(sort, value, is_null)                                               \
	tuplesort_getdatum(sort, true, value, is_null, NULL)
#endif

/* Runs a query to its end. */
#if PG_VERSION_NUM >= 180000
#define compat_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0)
#else
#define compat_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#endif

/* A foreign scan uses the mapping of the user whose privileges count: in a view, its owner. */
#if PG_VERSION_NUM >= 160000
#define compat_scan_user(plan, estate) ((plan)->checkAsUser)
#define compat_server_aclcheck(server, user, mode)                                                 \
	object_aclcheck(ForeignServerRelationId, server, user, mode)
#else
#define compat_scan_user(plan, estate)                                                             \
	(exec_rt_fetch(bms_next_member((plan)->fs_relids, -1), estate)->checkAsUser)
#define compat_server_aclcheck(server, user, mode) pg_foreign_server_aclcheck(server, user, mode)
#endif

#if PG_VERSION_NUM >= 160000
#define compat_function_aclcheck(function, role, mode)                                             \
	object_aclcheck(ProcedureRelationId, function, role, mode)
#define compat_owns_relation(relation, role) object_ownercheck(RelationRelationId, relation, role)
#else
#define compat_function_aclcheck(function, role, mode) pg_proc_aclcheck(function, role, mode)
#define compat_owns_relation(relation, role) pg_class_ownercheck(relation, role)
#endif

#if PG_VERSION_NUM < 170000
#define F_PG_COLUMN_TOAST_CHUNK_ID InvalidOid
#define T_WindowFuncRunCondition T_Invalid
#endif

#if PG_VERSION_NUM >= 160000
#define compat_force_parallel debug_parallel_query
#define compat_mark_nullable(var, join) ((var)->varnullingrels = bms_make_singleton(join))
#define compat_mark_joined(var, relation) ((var)->varnullingrels = (relation)->nulling_relids)
#define compat_distinct_clause(root) ((root)->processed_distinctClause)
#else
#define compat_force_parallel force_parallel_mode
#define compat_mark_nullable(var, join) ((void) 0)
#define compat_mark_joined(var, relation) ((void) 0)
#define compat_distinct_clause(root) ((root)->parse->distinctClause)
#endif

#if PG_VERSION_NUM >= 180000
#define compat_append_prunes(append) ((append)->part_prune_index >= 0)
#define compat_setop_keys(node)                                                                    \
	(node)->numCols, (node)->cmpColIdx, (node)->cmpOperators, (node)->cmpCollations
#define compat_setop_side_column(node) 0
#define compat_set_append_without_pruning(append) ((append)->part_prune_index = -1)
#else
#define compat_append_prunes(append) ((append)->part_prune_info != NULL)
#define compat_setop_keys(node)                                                                    \
	(node)->numCols, (node)->dupColIdx, (node)->dupOperators, (node)->dupCollations
#define compat_set_append_without_pruning(append) ((void) 0)
/* A SetOp has one input, with a column that is 0 for the left side's rows and 1 for the right's. */
#define compat_setop_side_column(node) ((node)->flagColIdx)
#endif

/* Join types that a version lacks are known to the engine alone. */
#if PG_VERSION_NUM < 160000
#define JOIN_RIGHT_ANTI ((JoinType) 29)
#endif
#if PG_VERSION_NUM < 180000
#define JOIN_RIGHT_SEMI ((JoinType) 30)
#endif

#if PG_VERSION_NUM < 170000
#define compat_brin_open_map(index, range_size, snapshot)                                          \
	brinRevmapInitialize(index, range_size, snapshot)
#define compat_brin_find_tuple(map, block, buffer, offset, size, snapshot)                         \
	brinGetTupleForHeapBlock(map, block, buffer, offset, size, BUFFER_LOCK_SHARE, snapshot)
#else
#define compat_brin_open_map(index, range_size, snapshot) brinRevmapInitialize(index, range_size)
#define compat_brin_find_tuple(map, block, buffer, offset, size, snapshot)                         \
	brinGetTupleForHeapBlock(map, block, buffer, offset, size, BUFFER_LOCK_SHARE)
#endif

/* What scan/heap/reader.c needs to step through a table's pages itself, where the server has no
 * read-ahead. */
#if PG_VERSION_NUM >= 170000
#define COMPAT_HEAP_READS_AHEAD true
#define COMPAT_SNAPSHOTS_EXPIRE false
#define compat_heap_read_page(scan, block) pg_unreachable()
#define compat_pin_recent_buffer(table, block, buffer) ((void) (table), false)
#define compat_count_buffer_hit(table, strategy) ((void) 0)
#else
#define COMPAT_HEAP_READS_AHEAD false
#define COMPAT_SNAPSHOTS_EXPIRE OldSnapshotThresholdActive()
#define compat_heap_read_page(scan, block) heapgetpage(&(scan)->rs_base, block)
#if PG_VERSION_NUM >= 160000
#define compat_pin_recent_buffer(table, block, buffer)                                             \
	ReadRecentBuffer((table)->rd_locator, MAIN_FORKNUM, block, buffer)
#define compat_count_buffer_hit(table, strategy)                                                   \
	do                                                                                             \
	{                                                                                              \
		pgstat_count_buffer_read(table);                                                           \
		pgstat_count_buffer_hit(table);                                                            \
		pgstat_count_io_op(IOOBJECT_RELATION, IOContextForStrategy(strategy), IOOP_HIT);           \
	} while (0)
#else
#define compat_pin_recent_buffer(table, block, buffer)                                             \
	ReadRecentBuffer((table)->rd_node, MAIN_FORKNUM, block, buffer)
#define compat_count_buffer_hit(table, strategy)                                                   \
	do                                                                                             \
	{                                                                                              \
		pgstat_count_buffer_read(table);                                                           \
		pgstat_count_buffer_hit(table);                                                            \
	} while (0)
#endif
#endif

#if PG_VERSION_NUM >= 180000
#define compat_count_workers(estate, context)                                                      \
	((estate)->es_parallel_workers_to_launch += (context)->nworkers_to_launch,                     \
	 (estate)->es_parallel_workers_launched += (context)->nworkers_launched)
#else
#define compat_count_workers(estate, context) ((void) 0)
#endif

#if PG_VERSION_NUM >= 180000
#define COMPAT_COUNTS_DISABLED_NODES true
#define compat_disabled_nodes(plan) ((plan)->disabled_nodes)
#define compat_set_disabled_nodes(plan, count) ((plan)->disabled_nodes = (count))
#else
#define COMPAT_COUNTS_DISABLED_NODES false
#define compat_disabled_nodes(plan) 0
#define compat_set_disabled_nodes(plan, count) ((void) (count))
#endif

/* What a ParseNamespaceItem's table is to be checked for, and the check of all in a ParseState. */
#if PG_VERSION_NUM >= 160000
#define compat_permissions_of(item) ((item)->p_perminfo)
#define compat_entry_user(query, entry)                                                            \
	(getRTEPermissionInfo((query)->rteperminfos, entry)->checkAsUser)
#define compat_copy_permissions(query, entry, origin)                                              \
	((query)->rteperminfos =                                                                       \
		 list_make1(copyObject(getRTEPermissionInfo((origin)->rteperminfos, entry))),              \
	 (entry)->perminfoindex = 1)
#define compat_copy_all_permissions(query, origin)                                                 \
	((query)->rteperminfos = copyObjectImpl((origin)->rteperminfos))
#define compat_check_permissions(parse)                                                            \
	ExecCheckPermissions((parse)->p_rtable, (parse)->p_rteperminfos, true)
#define compat_tablespace_aclcheck(tablespace, role, mode)                                         \
	object_aclcheck(TableSpaceRelationId, tablespace, role, mode)
#else
#define compat_permissions_of(item) ((item)->p_rte)
#define compat_entry_user(query, entry) ((entry)->checkAsUser)
#define compat_copy_permissions(query, entry, origin) ((void) 0)
#define compat_copy_all_permissions(query, origin) ((void) 0)
#define compat_check_permissions(parse) ExecCheckRTPerms((parse)->p_rtable, true)
#define compat_tablespace_aclcheck(tablespace, role, mode)                                         \
	pg_tablespace_aclcheck(tablespace, role, mode)
#endif

#if PG_VERSION_NUM >= 160000
#define compat_new_file_number(tablespace, persistence)                                            \
	GetNewRelFileNumber(tablespace, NULL, persistence)
#define compat_create_storage(table, frozen_xid, oldest_multi)                                     \
	(table_relation_set_new_filelocator(                                                           \
		 table, &(table)->rd_locator, (table)->rd_rel->relpersistence, frozen_xid, oldest_multi),  \
	 RelationAssumeNewRelfilelocator(table))
#define compat_forget_new_storage(table)                                                           \
	((table)->rd_firstRelfilelocatorSubid = InvalidSubTransactionId)
#define compat_map_columns(from, to) build_attrmap_by_name(from, to, false)
/* It checks no privilege on the schema or the tablespace. */
#define compat_define_index(table, statement)                                                      \
	DefineIndex(table, statement, InvalidOid, InvalidOid, InvalidOid, -1, false, false, false,     \
				false, true)
#else
#define compat_new_file_number(tablespace, persistence)                                            \
	GetNewRelFileNode(tablespace, NULL, persistence)
#define compat_create_storage(table, frozen_xid, oldest_multi)                                     \
	(table_relation_set_new_filenode(table, &(table)->rd_node, (table)->rd_rel->relpersistence,    \
									 frozen_xid, oldest_multi),                                    \
	 RelationAssumeNewRelfilenode(table))
#define compat_forget_new_storage(table)                                                           \
	((table)->rd_firstRelfilenodeSubid = InvalidSubTransactionId)
#define compat_map_columns(from, to) build_attrmap_by_name(from, to)
#define compat_define_index(table, statement)                                                      \
	DefineIndex(table, statement, InvalidOid, InvalidOid, InvalidOid, false, false, false, false,  \
				true)
#endif

/* From version 16, JSON_ARRAYAGG is a node around an aggregate. EXPLAIN fails on a column there. */
#if PG_VERSION_NUM >= 160000
#define compat_wraps_aggregate(node)                                                               \
	(IsA(node, JsonConstructorExpr) && ((JsonConstructorExpr *) (node))->func != NULL)
#else
#define compat_wraps_aggregate(node) false
#endif

/* From version 18, what a query computes from its groups reads their keys through an entry. */
#if PG_VERSION_NUM >= 180000
#define compat_is_group_entry(entry) ((entry)->rtekind == RTE_GROUP)
#define compat_has_group_entry(query) ((query)->hasGroupRTE)
#define compat_set_has_group_entry(query, value) ((query)->hasGroupRTE = (value))
#define compat_expand_group_keys(query, node) flatten_group_exprs(NULL, query, node)
#else
#define compat_is_group_entry(entry) false
#define compat_has_group_entry(query) false
#define compat_set_has_group_entry(query, value) ((void) 0)
#define compat_expand_group_keys(query, node) (node)
#endif

/* Version 18 has a node for OLD.x and NEW.x of a view. It varies by row even if x is constant. */
#if PG_VERSION_NUM < 180000
#define T_ReturningExpr T_Invalid
#endif

/* Version 18 has virtual generated columns, and NOT NULL constraints that are not valid. */
#if PG_VERSION_NUM >= 180000
#define compat_is_virtual(column) ((column)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
#define compat_expand_virtual_columns(expression, table)                                           \
	expand_generated_columns_in_expr(expression, table, 1)
#define compat_is_never_null(descriptor, index)                                                    \
	(TupleDescCompactAttr(descriptor, index)->attnullability == ATTNULLABLE_VALID)
#define compat_is_not_null_constraint(row) ((row)->contype == CONSTRAINT_NOTNULL)
#else
#define compat_is_virtual(column) false
#define compat_expand_virtual_columns(expression, table) (expression)
#define compat_is_never_null(descriptor, index) (TupleDescAttr(descriptor, index)->attnotnull)
#define compat_is_not_null_constraint(row) false
#endif

/* Version 17 has SET EXPRESSION, and MERGE's actions for a row of the target that has no source. */
#if PG_VERSION_NUM >= 170000
#define compat_acts_on_target(action, has_source)                                                  \
	((action)->matchKind == ((has_source) ? MERGE_WHEN_MATCHED : MERGE_WHEN_NOT_MATCHED_BY_SOURCE))
#define compat_merge_join_condition(query) ((query)->mergeJoinCondition)
#define compat_merge_join_conditions(path) (&(path)->mergeJoinConditions)
#else
#define AT_SetExpression ((AlterTableType) -1)
#define compat_acts_on_target(action, has_source) ((action)->matched && (has_source))
#define compat_merge_join_condition(query) NULL
#define compat_merge_join_conditions(path) ((List **) NULL)
#endif

#endif
