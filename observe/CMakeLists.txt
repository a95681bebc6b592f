queue_folder(observe PUBLIC queue_store PRIVATE PkgConfig::prometheus OpenSSL::Crypto Threads::Threads)

queue_embed(queue_observe dashboard_page dashboard/index.html)
queue_embed(queue_observe dashboard_icon dashboard/icon.svg)
queue_embed(queue_observe dashboard_style dashboard/uplot/uPlot.min.css dashboard/style.css)
queue_embed(queue_observe dashboard_charts dashboard/uplot/uPlot.iife.min.js)
# One script. Its files share their top-level names.
set(scripts dom format charts overview jobs runs main)
list(TRANSFORM scripts REPLACE "(.+)" "dashboard/\\1.js")
queue_embed(queue_observe dashboard_script ${scripts})
