queue_folder(observe PUBLIC queue_schedules queue_frameworks PRIVATE PkgConfig::prometheus OpenSSL::Crypto Threads::Threads)

queue_embed(queue_observe dashboard_page dashboard/web/index.html)
queue_embed(queue_observe dashboard_icon dashboard/web/icon.svg)
queue_embed(queue_observe dashboard_style dashboard/web/uplot/uPlot.min.css dashboard/web/style.css)
queue_embed(queue_observe dashboard_charts dashboard/web/uplot/uPlot.iife.min.js)
# One script. Its files share their top-level names.
set(scripts dom format session actions charts budgets overview jobs job accounts schedules graph runs main)
list(TRANSFORM scripts REPLACE "(.+)" "dashboard/web/\\1.js")
queue_embed(queue_observe dashboard_script ${scripts})
