"""The environment variables of the embedded Airflow's processes."""

import os
from pathlib import Path

from dagship.local import loopback
from dagship.local.home import USER, Home
from dagship.project import Project, layout, venv
from dagship.project.links import path_without
from dagship.project.manifest import COPY

USUAL_PORT = 8080
HIDING = Path(__file__).with_name("hiding")
# SQLite has one writer at a time, and on a busy laptop the usual 5 s is too short a wait.
BUSY_SECONDS = 60
MISREAD = "?%$:"  # in a path that goes into a URL, airflow.cfg or PYTHONPATH
# The user's own AIRFLOW__ variables win over these.
PREFERRED = {
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__CORE__DAGBAG_IMPORT_ERROR_TRACEBACK_DEPTH": "50",  # down to the DAG file's own line
    "AIRFLOW__CORE__PARALLELISM": "4",
    "AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
    "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "5",
    "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
    "AIRFLOW__LOGGING__SECRET_MASK_ADAPTER": "dagship.masking.encodings",
    "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.3",
    "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": str(BUSY_SECONDS),
}
# A shell or .env set up for another Airflow must not aim this one at that one's database.
FOREIGN = (
    "AIRFLOW_CONFIG",
    "AIRFLOW__DATABASE__",
    "AIRFLOW__CORE__SQL_ALCHEMY_",
    "AIRFLOW__API__SSL_",
    "AIRFLOW__API_AUTH__",
    "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST",
)


def database_url(file: Path) -> str:
    return f"sqlite:///{path_without(MISREAD, file)}?timeout={BUSY_SECONDS}"


def variables(project: Project, python: Path, port: int, schedules: bool) -> dict[str, str]:
    inherited = {k: v for k, v in project.variables.items() if not k.startswith(FOREIGN)}
    home = Home(Path(path_without(MISREAD, project.state)))
    # A plan's base shares the working tree's home, but for these links.
    linked = project.root / ".dagship" if COPY in project.variables else project.state
    others = {name: project.root / name for name in ("include", "dbt")}
    Home(linked).link_code({"dags": project.dags, "plugins": project.plugins, **others})
    url = f"http://{loopback()}:{port}"
    paths = venv.search_paths(project, python)
    direct = (loopback(), inherited.get("NO_PROXY"), inherited.get("no_proxy"))
    absent = layout.absent_modules(project.root)
    added = [str(home.plugins), *([path_without(os.pathsep, HIDING)] if absent else [])]
    fixed = {
        "PATH": paths["PATH"],
        "PYTHONPATH": os.pathsep.join([paths["PYTHONPATH"], *added]),
        "DAGSHIP_ABSENT": "\n".join(map(str, absent)),
        "DAGSHIP_CODE": path_without(os.pathsep, project.root),
        "no_proxy": ",".join(filter(None, direct)),
        "AIRFLOW_HOME": str(home.folder),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__API__HOST": loopback(),
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__CORE__AUTH_MANAGER": (
            "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager"
        ),
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "False",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home.passwords),
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
        "AIRFLOW__CORE__DAGS_FOLDER": path_without("$", project.dags),
        "AIRFLOW__CORE__PLUGINS_FOLDER": path_without("$", project.plugins),
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "dagship.local.loopback",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database_url(home.database),
        "AIRFLOW__SCHEDULER__ENABLE_HEALTH_CHECK": "False",
        "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": str(schedules),
    }
    # airflow.cfg names these too, but in the place where the project was when that was written.
    logs = {
        "AIRFLOW__LOGGING__BASE_LOG_FOLDER": (base := f"{home.folder}/logs"),
        "AIRFLOW__LOGGING__DAG_PROCESSOR_CHILD_PROCESS_LOG_DIRECTORY": f"{base}/dag_processor",
    }
    return PREFERRED | logs | inherited | fixed
