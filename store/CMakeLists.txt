queue_folder(store PUBLIC queue_admission queue_budgets queue_config queue_process PRIVATE OpenSSL::SSL PkgConfig::hiredis)

# The function library. A file may use the locals of those before it.
set(lua)
foreach(name version call rows index input job record)
  list(APPEND lua ${PROJECT_SOURCE_DIR}/core/lua/${name}.lua)
endforeach()
foreach(name policy window account gate terms reservation set turn lane select estimate sweep)
  list(APPEND lua ${PROJECT_SOURCE_DIR}/budgets/lua/${name}.lua)
endforeach()
foreach(name running retention unique view answers jobs chores once push outcome claim fleet supervise exchange scan
             operate inspect why status census)
  list(APPEND lua ${PROJECT_SOURCE_DIR}/store/lua/${name}.lua)
endforeach()
queue_embed(queue_store library_lua ${lua})
