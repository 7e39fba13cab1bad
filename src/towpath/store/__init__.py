"""The node's memory, and all of its SQL."""

from towpath.store.access import Access
from towpath.store.accounts import Accounts
from towpath.store.alerts import Alerts
from towpath.store.approvals import Approvals
from towpath.store.batches import Batches
from towpath.store.connection import Address, Fenced, StoreError
from towpath.store.database import Database
from towpath.store.definitions import Definitions
from towpath.store.generated import GeneratedWorkflows
from towpath.store.legs import Legs
from towpath.store.logs import Logs
from towpath.store.prometheus import PrometheusExchanges
from towpath.store.rejects import Rejects
from towpath.store.runs import Runs
from towpath.store.sharing import Sharing
from towpath.store.triggers import Triggers
from towpath.store.upkeep import Upkeep
from towpath.store.workers import DrainedWorkers

__all__ = ["Fenced", "Store", "StoreError"]


class Store:
    def __init__(self, address: Address, name: str = "towpath") -> None:
        self.database = Database(address, name)
        self.durable, self.atomic = self.database.durable, self.database.atomic
        self.locks, self.run_locks = self.database.locks, self.database.run_locks
        self.definitions = Definitions(self.database)
        self.generated = GeneratedWorkflows(self.database)
        self.runs = Runs(self.database)
        self.approvals = Approvals(self.database)
        self.batches = Batches(self.database)
        self.rejects = Rejects(self.database)
        self.upkeep = Upkeep(self.database)
        self.logs = Logs(self.database)
        self.triggers = Triggers(self.database)
        self.sharing = Sharing(self.database)
        self.legs = Legs(self.database)
        self.prometheus = PrometheusExchanges(self.database)
        self.alerts = Alerts(self.database)
        self.accounts = Accounts(self.database)
        self.access = Access(self.database)
        self.drained_workers = DrainedWorkers(self.database)
