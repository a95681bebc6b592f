"""`queue init --framework` on the usual layouts of a project, and on applications that then run."""
import subprocess
import textwrap
import tomllib
from typing import Any

import pytest
from applications import FRAMEWORKS, Application, task
from harness import Site, wait_until

SETTINGS = ("REDIS_", "CELERY_", "RAILS_", "RACK_", "APP_", "QUEUE_CONNECTION", "JOBS_", "SHOP_")
RAILS = {
    "Gemfile": 'gem "rails"\ngem "sidekiq"',
    "config/application.rb": "",
    "config/initializers/sidekiq.rb": """
        Sidekiq.configure_server do |config|
          # config.redis = { url: "redis://old" }
          config.redis = { url: ENV.fetch("JOBS_REDIS") { "redis://localhost:6379/3" } }
        end""",
    "app/jobs/application_job.rb": "class ApplicationJob < ActiveJob::Base\nend",
    "app/jobs/bill_job.rb": "class BillJob < ApplicationJob\n  queue_as :billing\n  def perform(a) = a\nend",
    "app/sidekiq/sync.rb": """sidekiq_options queue: 'sync'\nJob.set(queue: "shard_#{n}")""",
    "spec/bill_spec.rb": "queue_as :in_a_test",
}
DJANGO = {
    "manage.py": "",
    ".venv/bin/celery": "",
    ".venv/lib/other.py": "app = Celery()",
    "shop/__init__.py": "",
    "shop/celery.py": 'app = Celery("shop")\napp.config_from_object("django.conf:settings", namespace="CELERY")',
    "shop/settings.py": '''
        """Don't set queue="docs"."""
        REDIS = os.environ.get("SHOP_REDIS", "redis://cache:6380/2")
        CELERY_BROKER_URL = REDIS
        CELERY_RESULT_BACKEND = "redis://results"
        CELERY_WORKER_CONCURRENCY = 4
        CELERY_BROKER_TRANSPORT_OPTIONS = {"global_keyprefix": "shop:"}
        CELERY_TASK_ROUTES = {
            "orders.tasks.*": {"queue": "orders"},
        }''',
    "orders/tasks.py": "from celery import shared_task\n@shared_task(queue='slow')\ndef ship(): pass",
}
LARAVEL = {
    "artisan": "",
    ".env": """
        APP_NAME="Acme Shop!"  # as shown
        QUEUE_CONNECTION=redis
        REDIS_HOST=cache
        REDIS_PASSWORD=null""",
    "app/Jobs/Ship.php": """<?php namespace App\\Jobs; // $this->onQueue('old');
        class Ship { public $queue = 'orders'; function __construct() { $this->onQueue('shard-'.$n); } }""",
    "app/Listeners/Thank.php": "<?php class Thank { function viaQueue(): string { return 'mail'; } }",
}
DATABASE_OF_12 = """<?php
    use Illuminate\\Support\\Str;
    return [
        'default' => env('DB_CONNECTION', 'sqlite'),
        /* Redis isn't only a cache. */
        'redis' => [
            'options' => ['prefix' => env('REDIS_PREFIX', Str::slug((string) env('APP_NAME', 'laravel')).'-database-')],
            'cache' => ['host' => 'other', 'database' => 1],
            'default' => [
                'url' => env('REDIS_URL'), 'host' => env('REDIS_HOST', '127.0.0.1'),
                'password' => env('REDIS_PASSWORD'), 'port' => env('REDIS_PORT', '6379'), 'database' => 4,
            ],
        ],
    ];"""


def init(site: Site, framework: str, files: dict[str, str], **env: str) -> dict[str, Any]:
    """The handler's keys, with `url`, `text` and the command's `cautions`. Its examples must be valid too."""
    (site.folder / "queue.toml").unlink(missing_ok=True)
    for name, text in files.items():
        site.write(name, textwrap.dedent(text))
    site.env = {name: value for name, value in site.env.items() if not name.startswith(SETTINGS)} | env
    report = site.json("init", "--framework", framework)
    text = (site.folder / "queue.toml").read_text()
    live = [line[2:] if line.startswith("# [") or " = " in line and line[0] == "#" else line
            for line in text.splitlines()]
    checked = site.json("check", site.write("uncommented.toml", "\n".join(live)))
    assert (checked["errors"], checked["warnings"]) == ([], [])
    assert "hunter2" not in text + str(report)
    config = tomllib.loads(text)
    return {**config["handlers"]["app"], **config["redis"], "text": text, "cautions": " ".join(report["cautions"])}


def test_a_rails_project(site: Site) -> None:
    app = init(site, "sidekiq", RAILS)
    assert (app["command"], app["from"]) == (["bundle", "exec", "sidekiq"], ["default", "billing", "sync"])
    assert app["url"] == "redis://localhost:6379/3" and "jobs.'BillJob'" in app["text"]

    app = init(site, "sidekiq", {"config/sidekiq.yml": """
        ---
        :concurrency: 3
        :queues:
          - [critical, 2]  # first
          - default
          - "billing"
        production:
          :concurrency: <%= ENV.fetch("THREADS") { 12 } %>
        staging:
          :queues: [other]"""}, JOBS_REDIS="redis://:hunter2@host")
    assert (app["from"], app["concurrency"], app["url"]) == (["critical", "default", "billing"], 12, "${JOBS_REDIS}")
    assert "may also go to sync." in app["cautions"]

    app = init(site, "sidekiq", {"Procfile": "web: puma\r\nworker: bundle exec sidekiq -c 7 -q a,3 -q b\r\n"})
    assert (app["command"][-1], app["from"], app["concurrency"]) == ("b", ["a", "b"], 7)
    assert init(site, "sidekiq", {"Procfile": "w: A=$B bin/sidekiq"})["command"] == "A=$B bin/sidekiq"
    assert "secret" in init(site, "sidekiq", {"Procfile": "w: DB_PASSWORD=hunter2 sidekiq"})["cautions"]


def test_a_django_project(site: Site) -> None:
    app = init(site, "celery", DJANGO)
    assert app["command"] == [".venv/bin/celery", "-A", "shop", "worker"]
    assert (app["from"], app["concurrency"]) == (["celery", "slow", "orders"], 4)
    assert (app["url"], app["source"]) == ("redis://cache:6380/2", {"prefix": "shop:"})
    assert "jobs.'orders.tasks.ship'" in app["text"]
    assert init(site, "celery", {}, SHOP_REDIS="redis://a")["url"] == "${SHOP_REDIS}"
    assert init(site, "celery", {}, SHOP_REDIS="redis://a", CELERY_BROKER_URL="redis://b")["url"] == (
        "${CELERY_BROKER_URL}")
    assert "Export SHOP_REDIS" in init(site, "celery", {".env": "SHOP_REDIS=redis://:hunter2@a"})["cautions"]
    assert "must be in Redis" in init(site, "celery", {".env": "SHOP_REDIS=amqp://guest:hunter2@a"})["cautions"]


def test_a_celery_app_in_a_package_below_the_folder(site: Site) -> None:
    app = init(site, "celery", {"uv.lock": "", "src/shop/work.py": "jobs = Celery(broker='redis://:hunter2@a')"})
    assert app["command"] == ["uv", "run", "celery", "--workdir", "src", "-A", "shop.work:jobs", "worker"]
    assert "Export CELERY_BROKER_URL" in app["cautions"]


def test_a_laravel_project(site: Site) -> None:
    app = init(site, "laravel", LARAVEL)
    assert (app["command"], app["from"]) == (["php", "artisan", "queue:work"], ["default", "orders", "mail"])
    assert (app["url"], app["source"], app["cautions"]) == (
        "redis://cache:6379/0", {"prefix": "acme_shop_database_"}, "")

    app = init(site, "laravel", {"config/database.php": DATABASE_OF_12}, REDIS_PASSWORD="hunter2")
    assert (app["url"], app["source"]) == ("redis://:${REDIS_PASSWORD}@cache:6379/4", {"prefix": "acme-shop-database-"})
    app = init(site, "laravel", {}, REDIS_PREFIX="", REDIS_URL="redis://a", QUEUE_CONNECTION="database")
    assert (app["url"], app["command"][-1]) == ("${REDIS_URL}", "redis") and "source" not in app
    assert "Set QUEUE_CONNECTION=redis" in app["cautions"]
    assert "Set source.prefix" in init(site, "laravel", {}, APP_NAME="Größe")["cautions"]


CELERY = 'app = Celery("app", broker="redis://a")\n'


@pytest.mark.parametrize("framework, files, queues", [
    ("celery", {"app.py": CELERY + """ROUTES = {"a": {"queue": "own"}}\napp.conf.task_routes = ROUTES
queue = "audit"\napp.send_task("ml.train", queue="gpu")"""}, ["celery", "own"]),
    ("sidekiq", {"app.rb": """include Sidekiq::Job\nsidekiq_options retry: 1,\n  queue: "own"
log(queue: "audit")\nSidekiq::Client.push("queue" => "gpu")"""}, ["default", "own"]),
    ("laravel", {"artisan": "", "app/A.php": """<?php A::dispatch()->onQueue('own');
$broker = new Queue('audit'); $queue = 'gpu';"""}, ["default", "own"])])
def test_what_may_be_another_programs_list_is_only_pointed_out(
        site: Site, framework: str, files: dict[str, str], queues: list[str]) -> None:
    app = init(site, framework, files)
    assert app["from"] == queues and "may also go to audit, gpu." in app["cautions"]


@pytest.mark.parametrize("framework, command, flags, usual", [
    ("celery", "celery -A app worker", "-Q mail -c 20", "celery"),
    ("sidekiq", "sidekiq", "-q mail -c 20", "default"),
    ("laravel", "php artisan queue:work", "--queue=mail", "default")])
def test_a_handler_stands_for_one_worker(site: Site, framework: str, command: str, flags: str, usual: str) -> None:
    app = init(site, framework, {"artisan": "", "Procfile": f"mail: {command} {flags}\nworker: {command}"},
               QUEUE_CONNECTION="redis")
    assert (app["command"], app["from"]) == (command.split(), [usual]) and app.get("concurrency") != 20
    assert "mail was left out" in app["cautions"] and "may also go to mail." in app["cautions"]


def test_sidekiqs_redis_is_right_or_has_a_caution(site: Site) -> None:
    def redis(options: str) -> tuple[str, bool]:
        app = init(site, "sidekiq", {"app.rb": f"""
            OPTIONS = {{ host: "b", port: 7001, db: 3 }}
            Sidekiq.configure_server {{ |c| c.redis = {options} }}
            get(url: "https://elsewhere", namespace: "other")"""})
        assert "source" not in app
        return app["url"], "Check redis.url" in app["cautions"]

    assert redis("OPTIONS") == ("redis://b:7001/3", False)
    assert redis('{ url: "redis://a:7001", db: 3 }') == ("redis://a:7001/3", False)
    for options in ('{ url: "redis://a", password: "hunter2" }', "{ db: ENV['N'] }", "Settings.redis",
                    "{ url: Settings.url }", '{ url: "#{ENV["REDIS_URL"]}/2" }'):
        assert redis(options)[1], options

    app = init(site, "sidekiq", {"app.rb": "", "Procfile": """
        w: MYSQL_PWD=hunter2 A="b hunter2" REDIS_URL=redis://a:7001/4 sidekiq"""}, REDIS_URL="redis://b")
    assert (app["command"], app["url"]) == ("REDIS_URL=redis://a:7001/4 sidekiq", "redis://a:7001/4")
    assert "Export MYSQL_PWD, A " in app["cautions"]
    for line in ("sh -c 'A=hunter2 sidekiq'", "A=${B:-hunter2} sidekiq", "run --password hunter2 sidekiq"):
        assert "secret" in init(site, "sidekiq", {"Procfile": f"w: {line}"})["cautions"]


def test_a_php_setting_in_a_procfile_is_no_secret(site: Site) -> None:
    command = "php -d memory_limit=512M artisan queue:work --tries=3"
    app = init(site, "laravel", {"artisan": "", "Procfile": f"worker: {command}"}, QUEUE_CONNECTION="redis")
    assert app["command"] == command.split()


def test_celerys_broker_is_right_or_has_a_caution(site: Site) -> None:
    app = init(site, "celery", {"app.py": 'app = Celery(broker=os.environ["REDIS_URL"] + "/2")'}, REDIS_URL="redis://a")
    assert "Check redis.url" in app["cautions"]
    results = CELERY + "app.conf.result_backend_transport_options = {'global_keyprefix': 'results_'}\n"
    app = init(site, "celery", {"app.py": results})
    assert "source" not in app and not app["cautions"]
    app = init(site, "celery", {"app.py": results + "app.conf.broker_transport_options['global_keyprefix'] = 'b_'"})
    assert app["source"] == {"prefix": "b_"}


def test_laravels_redis_is_right_or_has_a_caution(site: Site) -> None:
    for lines, caution in (("REDIS_HOST=tls://default:hunter2@a", "Check redis.url"),
                           ("REDIS_URL=redis://a\nREDIS_DB=5", "Check redis.url"),
                           ("REDIS_PASSWORD=hunter2%41", "each % written as %25")):
        assert caution in init(site, "laravel", {"artisan": "", ".env": lines})["cautions"]


def test_brackets_that_never_close(site: Site) -> None:
    """A search to the file's end from each of them would take minutes."""
    for framework, name, start, part in (
            ("sidekiq", "app.rb", "Sidekiq.configure_server\n", "c.redis=(url:("),
            ("celery", "app.py", CELERY, "broker=(\n"),
            ("laravel", "config/horizon.php", "<?php ", "queue=>[function viaQueue ")):
        assert init(site, framework, {"artisan": "", name: start + part * (300_000 // len(part))})["from"]


def test_a_config_elsewhere_runs_its_command_in_the_applications_folder(site: Site) -> None:
    site.write("artisan")
    site.write("etc/php", '#!/bin/sh\nls "$1"').chmod(0o755)
    site.run("init", "--framework", "laravel", "--config", "etc/queue.toml")
    command = tomllib.loads((site.folder / "etc/queue.toml").read_text())["handlers"]["app"]["command"]
    subprocess.run(command, shell=True, check=True, cwd="/", env={"PATH": f"{site.folder}/etc:/usr/bin:/bin"})


def test_a_folder_without_such_an_application_is_refused(site: Site) -> None:
    site.write("notes.py", "# app = Celery()")
    for framework in FRAMEWORKS:
        assert f"no {framework.title()} application" in site.run("init", "--framework", framework, status=2).stderr
    assert '"sidekiq", "celery" or "laravel"' in site.run("init", "--framework", "rails", status=2).stderr
    assert not (site.folder / "queue.toml").exists()


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_config_works_as_it_is_written(site: Site, framework: str) -> None:
    app = Application(site, framework)
    site.run("init", "--framework", framework)
    id, = app.enqueue(task("a"))
    site.work("--workers", 1)
    wait_until(lambda: site.status()["jobs"]["succeeded"], timeout=90)
    assert [run.id for run in site.runs()] == [id]
