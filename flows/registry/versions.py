"""One registered model in MLflow: its versions, and the moves of the alias `champion`."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

import recs
from flows.home import Home
from flows.registry.champion import ALIAS, model_folder, no_champion
from flows.registry.record import Record
from flows.tracking.store import explained, open_client
from recs.errors import RecsError

COMPANIONS = ("als", "bis")  # the families that are also registered on their own, as NAME-FAMILY

_RECORD = "recs.record"
_PREVIOUS = "previous_champion"
_REFUSAL = "refused"
_OWNER = "recs.companion_of"


@dataclass(frozen=True)
class Version:
    number: str
    source: str
    run_id: str | None
    created: datetime
    tags: dict[str, str]

    @classmethod
    def of(cls, entity: Any) -> Version:
        created = datetime.fromtimestamp(entity.creation_timestamp / 1000, UTC)
        return cls(str(entity.version), entity.source, entity.run_id, created, entity.tags)

    @property
    def record(self) -> Record | None:
        """None for a version that something else registered."""
        return Record.from_json(self.tags[_RECORD]) if _RECORD in self.tags else None

    @property
    def previous(self) -> str | None:
        """The champion that this version replaced."""
        return self.tags.get(_PREVIOUS)

    @property
    def refusal(self) -> str | None:
        return self.tags.get(_REFUSAL)


@dataclass(frozen=True)
class Registry:
    home: Home
    name: str
    client: MlflowClient

    @classmethod
    def existing(cls, home: Home, name: str) -> Registry:
        """Open the registry, without creating a database."""
        if home.tracking_file and not home.tracking_file.is_file():
            raise no_champion(home, name, [])
        return cls(home, name, open_client(home))

    def companion(self, family: str) -> Registry | None:
        """The model NAME-FAMILY, unless that name belongs to a model that is trained by itself."""
        other = Registry(self.home, f"{self.name}-{family}", self.client)
        return other if other._model() is None or other.owner() == self.name else None

    def owner(self) -> str | None:
        """The model whose runs register this one, if it is a companion."""
        model = self._model()
        return model.tags.get(_OWNER) if model else None

    def champions(self) -> list[str]:
        """The names of all models that have a champion."""
        with explained(self.home):
            models = self.client.search_registered_models(max_results=1000)
        return [model.name for model in models if ALIAS in model.aliases]

    def champion(self) -> Version | None:
        model = self._model()
        if model is None or ALIAS not in model.aliases:
            return None
        with explained(self.home):
            return Version.of(self.client.get_model_version(self.name, model.aliases[ALIAS]))

    def require_champion(self) -> Version:
        if champion := self.champion():
            return champion
        raise no_champion(self.home, self.name, self.champions())

    def versions(self) -> list[Version]:
        """Newest first."""
        found: list[Version] = []
        token = None
        with explained(self.home):
            while True:
                page = self.client.search_model_versions(f"name='{self.name}'", page_token=token)
                found += map(Version.of, page)
                if not (token := page.token):
                    return sorted(found, key=lambda version: -int(version.number))

    def version(self, number: str) -> Version:
        versions = {version.number: version for version in self.versions()}
        if not versions:
            raise no_champion(self.home, self.name, self.champions())
        if number not in versions:
            raise RecsError(f"{self.name!r} has no version {number}. `recs models` lists them.")
        return versions[number]

    def folder(self, version: Version) -> Path:
        return model_folder(self.home, self.name, version.source)

    def add(self, source: str, run_id: str, record: Record, owner: str | None = None) -> Version:
        """Register a model that is already whole at `source`."""
        if self._model() is None:
            self.client.create_registered_model(self.name, {_OWNER: owner} if owner else None)
        tags = {"family": record.family, "evaluated": str(record.test is not None).lower()}
        tags[_RECORD] = record.to_json()
        return Version.of(self.client.create_model_version(self.name, source, run_id, tags))

    def refuse(self, version: Version, reason: str) -> None:
        self.client.set_model_version_tag(self.name, version.number, _REFUSAL, reason)

    def promote(self, version: Version, by: str) -> Version | None:
        """Make `version` the champion, and return the one that it replaces."""
        with self.home.lock(f"alias-{self.name}"):
            before = self.champion()
            if before is None or before.number != version.number:
                self._move(version, before, by, remember=True)
        return before

    def rollback(self) -> tuple[Version, Version]:
        """Go back one promotion. Returns the new champion and the one that it replaces."""
        with self.home.lock(f"alias-{self.name}"):
            before = self.require_champion()
            earlier = [version for version in self.versions() if version.number == before.previous]
            if not earlier:
                raise RecsError(
                    f"{self.name!r} has no champion before version {before.number} to go back to. "
                    "Choose one from `recs models`, and run `recs promote VERSION`."
                )
            self._move(earlier[0], before, "rollback", remember=False)
        return earlier[0], before

    def prune(self, keep: int, dry_run: bool = False) -> list[Version]:
        """Remove all but the newest `keep`, the champion, its predecessor and other aliases."""
        with self.home.lock(f"alias-{self.name}"), explained(self.home):
            model, champion = self._model(), self.champion()
            needed = {str(number) for number in model.aliases.values()} if model else set()
            if champion and champion.previous:
                needed.add(champion.previous)
            old = [version for version in self.versions()[keep:] if version.number not in needed]
            for version in [] if dry_run else old:
                # Files first: after a kill in between, the next prune still finds the version.
                if version.record:
                    self.delete_files(version.source)
                self.home.report(self.name, version.number).unlink(missing_ok=True)
                self.client.delete_model_version(self.name, version.number)
        return old

    def delete_files(self, source: str) -> None:
        folder, _, name = source.rpartition("/")
        with suppress(FileNotFoundError):
            files = get_artifact_repository(folder, tracking_uri=self.home.tracking_uri)
            files.delete_artifacts(name)

    def _move(self, version: Version, before: Version | None, by: str, remember: bool) -> None:
        recs.load(self.folder(version))  # the alias never points at a model that does not load
        tag, note = self.client.set_model_version_tag, f"by {by}"
        with explained(self.home):
            if before:
                note += f", in place of version {before.number}"
                if remember:
                    tag(self.name, version.number, _PREVIOUS, before.number)
            self.client.set_registered_model_alias(self.name, ALIAS, version.number)
            tag(self.name, version.number, f"promoted {datetime.now(UTC):%Y-%m-%d %H.%M.%S}", note)

    def _model(self) -> Any:
        with explained(self.home):
            try:
                return self.client.get_registered_model(self.name)
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
        return None
