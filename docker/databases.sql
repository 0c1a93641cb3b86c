-- Each keeps its own table of migrations, so they cannot share a database.
CREATE DATABASE mlflow;
CREATE DATABASE prefect;
CREATE DATABASE optuna;
