#!/usr/bin/env python3
"""mock_github.py with one scripted pull request, served by GraphQL under GitHub's own schema.

    mock_pulls.py SCENARIO.json --schema FILE --socket PATH [--log FILE] [--speed X] [--at T]

It needs graphql-core 3.3 (PyPI), and schema.json from @octokit/graphql-schema (npm)
as FILE. Any query is validated and executed. A valid field or argument that is not
modelled gives an error of type NOT_MODELLED that names it: add it to `Graph`. Mutations
are refused. The log gains `operation`, `cost` and `errors` for a GraphQL request.

REST gains pulls?head=, pulls/N, collaborators/USER/permission and rules/branches/NAME.
`PUT /_mock/scenario` starts over with the scenario in its body, and keeps the schema, which is slow to load.

Scenario format
---------------
That of mock_github.py, with its timelines, and these keys. The jobs of `runs` are also
check runs of their commit. "NAME[bot]" is a bot's login; the viewer is "mock-user".
A `count` clones a check or comment, replacing "{n}" in its strings and counting up its id.

    pull      {number (7), branch ("feature"), base ("main"), head_repo, and the timelines
               state            OPEN (default) | CLOSED | MERGED
               draft            no (default) | yes
               merge_state      a mergeStateStatus (BLOCKED); `mergeable` follows from it
               review_decision  a reviewDecision (REVIEW_REQUIRED), or none}
    pushes    [{sha*, at, by, author, force, head_at, commits_at}], oldest first
              The branch moves at `at`, headRefOid at `head_at`, and `commits` with the
              pull request's rollup at `commits_at`. Each defaults to the one before.
    checks    [{name*, state* (timeline), sha, app, summary, url, count}]
              With `app`, that app's check run, in the states of a job. Without, a commit
              status: expected | pending | success | failure | error.
    required  {ruleset: [names], classic: [names]}
    users     {login: {association (NONE), permission (read)}}
    comments  [{id*, author*, body* (timeline), hidden (timeline), count}]
              A body's later entries are edits.
    reviews   [{id*, author*, state* (timeline), body, sha (timeline), comments}]
      comment {id*, body*, path, line, reply_to, hidden, resolved, outdated, count}
              Without reply_to it opens a thread, which takes its last two timelines.
    queue     [{from*, until, reason, sha*}], stays in the merge queue, testing `sha`
    faults    also of the kinds spent (the GraphQL quota, up to `until`*) and refused
              (with what*: a type, whose nodes are withheld, or "Type.field")
    lacks     ["Type.field"], which an older server's schema does not have

For the test, and ignored here:

    watch     options of `stib pr watch`
    steps     every second at which something changes. With --speed 0, hold each for
              a few polls, but for exactly one if the next is under 15 s away.
    expect    {events, exit, text_has, text_lacks (both over all output), timers, more_pages}
              events: [{event, at, text_has, text_lacks}], all that follow the status, in
              order. Each comes at or after the step `at`, and before the next step.
              timers: the settings whose time runs out. more_pages: one page is too few.
"""

from __future__ import annotations

import argparse
import base64
import functools
import inspect
import io
import itertools
import json
import math
import re
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import graphql as gql
import mock_github as rest
from mock_github import LOGIN, ApiError, Json, Request, Response, Timeline, json_response, stable_id

BASE_SHA = "0" * 39 + "1"
MERGE_SHA = "f" * 40
MAX_PAGE = 100
MAX_NODES = 500_000
PAGING = ("first", "last", "after", "before")
PASSING = frozenset({"SUCCESS", "NEUTRAL", "SKIPPED"})
FORBIDDEN = "Resource not accessible by personal access token"


# --- GraphQL as GitHub runs it ------------------------------------------------


def problem(kind: str, message: str) -> gql.GraphQLError:
    """An error with one of GitHub's types."""
    return gql.GraphQLError(message, extensions={"type": kind})


def error_json(error: gql.GraphQLError) -> Json:
    """GitHub puts the type beside the message."""
    fields: Json = dict(error.formatted)
    return {**fields.pop("extensions", {}), **fields}


def load_schema(path: Path) -> gql.GraphQLSchema:
    """The schema, from the result of an introspection query."""
    described = json.loads(path.read_text(encoding="utf-8"))
    return gql.build_client_schema(described.get("data", described), assume_valid=True)


@functools.cache
def compile_query(schema: gql.GraphQLSchema, text: str) -> tuple[gql.DocumentNode, list[gql.GraphQLError]]:
    """A parsed query, and what is wrong with it."""
    document = gql.parse(text)
    return document, gql.validate(schema, document)


def unknown_fields(schema: gql.GraphQLSchema, document: gql.DocumentNode, lacks: list[str]) -> list[gql.GraphQLError]:
    """What a server without the fields in `lacks` finds wrong with a query."""

    class Rule(gql.ValidationRule):
        def enter_field(self, node: gql.FieldNode, *_: Any) -> None:
            name, parent = node.name.value, self.context.get_parent_type()
            if f"{parent}.{name}" in lacks:
                self.report_error(gql.GraphQLError(f"Field '{name}' doesn't exist on type '{parent}'", node))

    return gql.validate(schema, document, [Rule]) if lacks else []


class Price:
    """What a query asks for, going by its page sizes and not by its results."""

    def __init__(self, schema: gql.GraphQLSchema, document: gql.DocumentNode, variables: Any) -> None:
        self.schema = schema
        self.variables = variables
        self.fragments = {d.name.value: d for d in document.definitions if isinstance(d, gql.FragmentDefinitionNode)}
        self.fetches = self.nodes = 0

    @property
    def points(self) -> int:
        """A hundred fetches to the point, rounded, and at least one."""
        return max(1, (self.fetches + 50) // 100)

    def fields(self, parent: Any, selections: Any) -> Iterator[tuple[Any, gql.FieldNode]]:
        """The fields of a selection set, through its fragments, each with the type that has it."""
        for node in selections.selections if selections else ():
            skip = gql.get_directive_values(gql.GraphQLSkipDirective, node, self.variables)
            include = gql.get_directive_values(gql.GraphQLIncludeDirective, node, self.variables)
            if (skip and skip["if"]) or (include and not include["if"]):
                continue
            if isinstance(node, gql.FieldNode):
                yield parent, node
                continue
            fragment = self.fragments[node.name.value] if isinstance(node, gql.FragmentSpreadNode) else node
            on = fragment.type_condition
            yield from self.fields(self.schema.type_map[on.name.value] if on else parent, fragment.selection_set)

    def add(self, parent: Any, selections: Any, times: int = 1) -> None:
        """Count a selection set that may be needed `times` times, and refuse bad page sizes."""
        for owner, node in self.fields(parent, selections):
            name = node.name.value
            if name.startswith("__"):
                continue
            field, size = owner.fields[name], 1
            result = gql.get_named_type(field.type)
            inner = {child.name.value for _, child in self.fields(result, node.selection_set)}
            if result.name.endswith("Connection"):
                args = gql.get_argument_values(field, node, self.variables)
                sizes = [args[key] for key in ("first", "last") if args.get(key) is not None]
                if len(sizes) > 1 or (not sizes and inner & {"nodes", "edges"}):
                    raise problem("MISSING_PAGINATION_BOUNDARIES", f"`{name}` needs either `first` or `last`.")
                size = sum(sizes)
                if not 0 <= size <= MAX_PAGE:
                    raise problem("EXCESSIVE_PAGINATION", f"A page of `{name}` holds {MAX_PAGE} at most, not {size}.")
                self.fetches += times * bool(sizes)
                self.nodes += times * size
                if self.nodes > MAX_NODES:
                    raise problem("MAX_NODE_LIMIT_EXCEEDED", f"The query could return over {MAX_NODES} nodes.")
            self.add(result, node.selection_set, times * size)


def connection(items: list[Json], args: Json, refused: str | None) -> Json:
    """One page of `items`. A cursor names an item, so it stays good as the list grows."""
    if order := args.get("orderBy"):
        key = "updatedAt" if order["field"] == "UPDATED_AT" else "createdAt"
        items = sorted(items, key=lambda item: item.get(key, ""), reverse=order["direction"] == "DESC")
    cursors = [base64.b64encode(f"cursor:{item.get('id', n)}".encode()).decode() for n, item in enumerate(items)]
    for key in ("after", "before"):
        if args.get(key) is not None and args[key] not in cursors:
            raise problem("INVALID_CURSOR_ARGUMENTS", f"`{args[key]}` is no cursor of this connection.")
    start = cursors.index(args["after"]) + 1 if args.get("after") else 0
    end = cursors.index(args["before"]) if args.get("before") else len(items)
    if args.get("first") is not None:
        end = min(end, start + args["first"])
    if args.get("last") is not None:
        start = max(start, end - args["last"])
    nodes = [problem("FORBIDDEN", FORBIDDEN) if refused and i.get("__typename") == refused else i for i in items]
    edges = [{**items[n].get("_edge", {}), "cursor": cursors[n], "node": nodes[n]} for n in range(start, end)]

    def counts(kind: str) -> Counter[str]:
        return Counter(item["_state"] for item in items if item["__typename"] == kind)

    return {
        "nodes": nodes[start:end],
        "edges": edges,
        "totalCount": len(items),
        "filteredCount": len(items),
        "pageCount": len(edges),
        "pageInfo": {
            "hasPreviousPage": start > 0,
            "hasNextPage": end < len(items),
            "startCursor": edges[0]["cursor"] if edges else None,
            "endCursor": edges[-1]["cursor"] if edges else None,
        },
        "checkRunCount": lambda: counts("CheckRun").total(),
        "statusContextCount": lambda: counts("StatusContext").total(),
        "checkRunCountsByState": lambda: [{"state": s, "count": n} for s, n in counts("CheckRun").items()],
        "statusContextCountsByState": lambda: [{"state": s, "count": n} for s, n in counts("StatusContext").items()],
    }


def resolve(source: Json, info: gql.GraphQLResolveInfo[str | None], /, **args: Any) -> Any:
    """Read a field from a dict, where a function takes the arguments. The context is what a fault refuses."""
    name = f"{info.parent_type.name}.{info.field_name}"
    if name == info.context:
        raise problem("FORBIDDEN", FORBIDDEN)
    if info.field_name not in source:
        raise problem("NOT_MODELLED", f"The mock does not model {name}.")
    value = source[info.field_name]
    written = {argument.name.value for argument in info.field_nodes[0].arguments or ()} - {*PAGING, "orderBy"}
    given = {key: args[key] for key in written if args.get(key) is not None}
    if unknown := given.keys() - set(inspect.signature(value).parameters if given and callable(value) else ()):
        raise problem("NOT_MODELLED", f"The mock does not model {name}({', '.join(sorted(unknown))}).")
    value = value(**given) if callable(value) else value
    paged = gql.get_named_type(info.return_type).name.endswith("Connection")
    return connection(value, args, info.context) if paged else value


# --- The pull request ---------------------------------------------------------


def cloned(specs: list[Json]) -> Iterator[Json]:
    """Each entry, `count` times over."""
    for spec in specs:
        for n in range(spec.get("count", 1)):
            clone: Json = json.loads(json.dumps(spec).replace("{n}", str(n + 1)))
            yield clone | {"id": spec.get("id", 0) + n}


def where(items: list[Json], **allowed: Any) -> list[Json]:
    """The items whose fields have the given value, or one of a list of them. None allows any."""
    tests = {key: value if isinstance(value, list) else [value] for key, value in allowed.items() if value is not None}
    return [item for item in items if all(item[key] in values for key, values in tests.items())]


def one(items: list[Json], what: str) -> Json:
    """The first item, or GitHub's error for a look-up that failed."""
    if not items:
        raise problem("NOT_FOUND", f"Could not resolve to {what}.")
    return items[0]


def overall(checks: list[Json]) -> str:
    """The state of a rollup. As on GitHub, a replaced run that was cancelled spoils it."""
    states = {check["_state"] for check in checks} - PASSING
    live = {state.upper() for state in rest.LIVE_STATUSES} | {"EXPECTED"}
    return "FAILURE" if states - live else "PENDING" if states else "SUCCESS"


class Script(rest.Scenario):
    """A scenario with a pull request."""

    def __init__(self, spec: Json) -> None:
        super().__init__(spec)
        self.spec = spec
        self.repo: str = spec.get("repo", rest.DEFAULT_REPO)
        self.pull: Json = {"number": 7, "branch": "feature", "base": "main", "head_repo": self.repo}
        self.pull |= {"state": "OPEN", "draft": "no", "merge_state": "BLOCKED", "review_decision": "REVIEW_REQUIRED"}
        self.pull |= spec.get("pull", {})
        self.users: Json = {LOGIN: {"association": "MEMBER", "permission": "write"}} | spec.get("users", {})
        self.required: Json = {"ruleset": [], "classic": []} | spec.get("required", {})
        self.pushes: list[Json] = []
        for push in spec.get("pushes", [{"sha": rest.DEFAULT_SHA}]):
            push = {"at": 0, "by": LOGIN, "force": False} | push
            push = {"author": push["by"], "head_at": push["at"]} | push
            self.pushes.append({"commits_at": push["head_at"]} | push)
        self.refs[f"heads/{self.pull['base']}"] = Timeline(BASE_SHA)
        self.refs[f"heads/{self.pull['branch']}"] = Timeline({push["at"]: push["sha"] for push in self.pushes})

    def head(self, key: str, now: float) -> str:
        """The newest SHA that `at`, `head_at` or `commits_at` has reached."""
        return Timeline({push[key]: push["sha"] for push in self.pushes}).at(now)[1]

    def parent(self, sha: str) -> str:
        """The commit pushed before `sha`, or else the base."""
        pairs = itertools.pairwise(self.pushes)
        return next((old["sha"] for old, new in pairs if new["sha"] == sha and not new["force"]), BASE_SHA)

    def permission(self, login: str) -> str:
        """On a public repository every user can read."""
        return str(self.users.get(login, {}).get("permission", "none" if login.endswith("[bot]") else "read"))


class Graph(rest.View):
    """Every node as one request sees it. Keys are GraphQL's field names, but for those that start with "_"."""

    def __init__(self, script: Script, clock: rest.Clock, request: Request, now: float) -> None:
        super().__init__(script, clock, request, script.repo, now)
        self.script = script
        self.stamp = clock.stamp
        self.url = f"{self.web}/pull/{script.pull['number']}"
        self.nodes: dict[str, Json] = {}
        self.repository = self.bare_repository(self.repo)
        self.pull = self.node("PullRequest", script.pull["number"], repository=self.repository)
        self.add_pull()
        self.add_feedback()
        self.add_history()
        self.add_repository()

    def node(self, kind: str, key: object, /, **fields: Any) -> Json:
        """Make a node, or add to it. Its id is the capitals of its type and the key, such as PRRT_501."""
        node_id = f"{re.sub('[a-z]', '', kind)}_{key}"
        node = self.nodes.setdefault(node_id, {"__typename": kind, "id": node_id})
        node.update(fields)
        return node

    def current(self, timeline: Any) -> str:
        """A timeline's value now."""
        return Timeline(timeline).at(self.now)[1]

    def flag(self, spec: Json, key: str) -> bool:
        """Whether an optional timeline has begun and says yes."""
        return key in spec and Timeline(spec[key]).exists(self.now) and self.current(spec[key]) == "yes"

    def root(self, rate_limit: Json) -> Json:
        """The fields of Query."""

        def repository(owner: str, name: str, followRenames: bool = True) -> Json:
            known = (self.repository, self.pull["headRepository"])
            found = [each for each in known if each["nameWithOwner"].lower() == f"{owner}/{name}".lower()]
            return one(found, f"a Repository with the name '{owner}/{name}'")

        def node(id: str) -> Json:
            return one(where([*self.nodes.values()], id=id), f"a node with the global id of '{id}'")

        fields = {"viewer": self.actor(LOGIN), "repository": repository, "rateLimit": rate_limit}
        return fields | {"node": node, "nodes": lambda ids: [node(each) for each in ids]}

    def actor(self, login: str) -> Json:
        """A user, or a bot, whose login has no suffix in GraphQL."""
        name = login.removesuffix("[bot]")
        kind, path = ("User", name) if name == login else ("Bot", f"apps/{name}")
        fields = {"login": name, "name": None, "databaseId": stable_id(login), "isViewer": login == LOGIN}
        return self.node(kind, name, **fields, url=f"{self.request.web_root}/{path}", resourcePath=f"/{path}")

    def authored(self, login: str) -> Json:
        """The fields that say who wrote something."""
        association = self.script.users.get(login, {}).get("association", "NONE")
        return {"author": self.actor(login), "authorAssociation": association, "viewerDidAuthor": login == LOGIN}

    # Repository and refs

    def bare_repository(self, full_name: str) -> Json:
        """A repository's names."""
        owner, name = full_name.split("/")
        fields: Json = {"name": name, "nameWithOwner": full_name, "url": f"{self.request.web_root}/{full_name}"}
        fields |= {"owner": self.node("Organization", owner, login=owner, name=None), "isPrivate": False}
        return self.node("Repository", stable_id(full_name), **fields, databaseId=stable_id(full_name))

    def add_repository(self) -> None:
        """The look-ups that start at the repository."""
        pulls, refs = [self.pull], [self.pull["baseRef"], self.pull["headRef"]]

        def pull_requests(states: Any = None, headRefName: Any = None, baseRefName: Any = None) -> list[Json]:
            return where(pulls, state=states, headRefName=headRefName, baseRefName=baseRefName)

        def ref(qualifiedName: str) -> Json | None:
            return next(iter(where(refs, name=qualifiedName.removeprefix("refs/heads/"))), None)

        def commit(oid: str = "", expression: str = "") -> Json | None:
            return found["target"] if (found := ref(expression)) else self.nodes.get(f"C_{oid or expression}")

        def collaborators(login: str | None = None, query: str = "") -> list[Json]:
            rights = {name: self.script.permission(name) for name in self.script.users if login in (None, name)}
            writers = [name for name, right in rights.items() if right in ("write", "admin") and query in name]
            return [self.actor(name) | {"_edge": {"permission": rights[name].upper()}} for name in writers]

        self.pull["headRef"]["associatedPullRequests"] = pull_requests
        # A fork has no pull requests of its own. If the head is in the base's repository, this is replaced below.
        self.pull["headRepository"] |= {
            "parent": self.repository,
            "pullRequest": lambda number: one([], f"a PullRequest with the number {number}"),
            "pullRequests": lambda headRefName=None: [],
        }
        self.repository |= {
            "pullRequest": lambda number: one(where(pulls, number=number), f"a PullRequest with the number {number}"),
            "pullRequests": pull_requests,
            "ref": ref,
            "object": commit,
            "collaborators": collaborators,
            "defaultBranchRef": self.pull["baseRef"],
            "viewerPermission": self.script.permission(LOGIN).upper(),
            **dict.fromkeys(("isFork", "isArchived"), False),
            "parent": None,
        }

    def ref(self, name: str, sha: str, required: Json) -> Json:
        """A branch, with the rules that a reader can see. Classic protection itself is for administrators."""
        parameters = {
            "__typename": "RequiredStatusChecksParameters",
            "requiredStatusChecks": [{"context": c, "integrationId": None} for c in required.get("ruleset", [])],
            "strictRequiredStatusChecksPolicy": "BEHIND" in json.dumps(self.script.pull["merge_state"]),
        }
        ruleset = self.node("RepositoryRuleset", 1, name="Main", enforcement="ACTIVE")
        rule = self.node("RepositoryRule", name, type="REQUIRED_STATUS_CHECKS", parameters=parameters)
        classic = {"pattern": name, "requiredStatusCheckContexts": required.get("classic"), "viewerCanPush": True}
        classic |= {"requiredApprovingReviewCount": None, "requiresConversationResolution": False}
        fields = {
            "name": name,
            "prefix": "refs/heads/",
            "target": self.commit(sha),
            "rules": [rule | {"repositoryRuleset": ruleset}] if required.get("ruleset") else [],
            "refUpdateRule": classic if required.get("classic") else None,
            "branchProtectionRule": None,
        }
        return self.node("Ref", name, **fields, repository=self.repository)

    # Commits and checks

    def commit(self, sha: str) -> Json:
        """A commit, with all that has reported on it."""
        if known := self.nodes.get(f"C_{sha}"):
            return known
        push: Json = next(iter(where(self.script.pushes, sha=sha)), {"at": 0, "by": LOGIN, "author": LOGIN})
        date, commit = self.stamp(push["at"]), self.node("Commit", sha, oid=sha, abbreviatedOid=sha[:7])
        for role, login in (("author", push["author"]), ("committer", push["by"])):
            user = self.actor(login) | {"__typename": "User", "login": login}  # Here a bot keeps its suffix.
            commit[role] = {"name": login, "email": f"{login}@example.com", "date": date, "user": user}
        specs = [s for s in cloned(self.script.spec.get("checks", [])) if s.get("sha", rest.DEFAULT_SHA) == sha]
        specs = [spec for spec in specs if Timeline(spec["state"]).exists(self.now)]
        statuses = [self.status(commit, spec) for spec in specs if "app" not in spec]
        suites = [self.actions_suite(commit, run) for run in self.runs if run.sha == sha]
        suites += [self.app_suite(commit, spec) for spec in specs if "app" in spec]
        pusher = commit["committer"]["user"]
        for suite in suites:
            suite |= {"creator": pusher, "push": {"pusher": pusher, "nextSha": sha}}
        checks = [check for suite in suites for check in suite["_checks"]] + statuses
        rollup = self.node("StatusCheckRollup", sha, commit=commit, contexts=checks, state=overall(checks))
        status = self.node("Status", sha, commit=commit, contexts=statuses, state=overall(statuses))

        def check_suites(filterBy: Json | None = None) -> list[Json]:
            wanted = filterBy or {}
            named = [suite for suite in suites if "checkName" not in wanted or suite["checkRuns"](wanted)]
            return where(named, _app=wanted.get("appId"))

        return self.node(
            "Commit",
            sha,
            **dict.fromkeys(("message", "messageHeadline"), "Mock commit"),
            **dict.fromkeys(("authoredDate", "committedDate"), date),
            messageBody="",
            pushedDate=None,
            committedViaWeb=False,
            authors=[commit["author"]],
            authoredByCommitter=push["author"] == push["by"],
            url=f"{self.web}/commit/{sha}",
            repository=self.repository,
            parents=lambda: [self.commit(self.script.parent(sha))] if sha != BASE_SHA else [],
            checkSuites=check_suites,
            statusCheckRollup=rollup if checks else None,
            status=status if statuses else None,
        )

    def check_fields(self, name: str, state: str) -> Json:
        """What check runs and statuses share."""
        required = any(name in names for names in self.script.required.values())

        def is_required(pullRequestNumber: int | None = None, pullRequestId: str | None = None) -> bool:
            if pullRequestNumber is None and pullRequestId is None:
                raise problem("UNPROCESSABLE", "`isRequired` needs a pull request's number or id.")
            return required

        return {"_state": state.upper(), "isRequired": is_required}

    def progress(self, timeline: Timeline) -> Json:
        """The state and times of a suite, a run or a check run."""
        since, state = timeline.at(self.now)
        fields = {key: value and value.upper() for key, value in rest.status_fields(state).items()}
        fields |= dict.fromkeys(("createdAt", "startedAt"), self.stamp(timeline.start))
        return fields | {"updatedAt": self.stamp(since), "completedAt": fields["conclusion"] and self.stamp(since)}

    def status(self, commit: Json, spec: Json) -> Json:
        """A commit status. As on GitHub, each change makes a new one."""
        since, state = Timeline(spec["state"]).at(self.now)
        fields = self.check_fields(spec["name"], state) | dict.fromkeys(("createdAt", "updatedAt"), self.stamp(since))
        fields |= {"context": spec["name"], "description": spec.get("summary"), "targetUrl": spec.get("url")}
        key = stable_id(f"{commit['oid']} {spec['name']} {since}")
        return self.node("StatusContext", key, **fields, state=state.upper(), commit=commit, creator=None)

    def suite(self, key: int, commit: Json, app: str, state: Timeline) -> Json:
        """A check suite, as yet with no check runs."""
        checks: list[Json] = []

        def check_runs(filterBy: Json | None = None) -> list[Json]:
            by = filterBy or {}
            states = by.get("statuses", by.get("status"))
            return where(checks, name=by.get("checkName"), status=states, conclusion=by.get("conclusions"))

        app_id = 15368 if app == "github-actions" else stable_id(app)
        fields = {"databaseId": key, "commit": commit, "checkRuns": check_runs, "workflowRun": None, "_app": app_id}
        fields |= {"app": self.node("App", app, slug=app, name=app, databaseId=app_id), "_checks": checks}
        url = f"{self.web}/commit/{commit['oid']}/checks?check_suite_id={key}"
        return self.node("CheckSuite", key, **fields, **self.progress(state), url=url, repository=self.repository)

    def add_check_run(self, suite: Json, key: int, name: str, state: Timeline, **more: Any) -> None:
        """Put a check run in its suite."""
        fields = self.check_fields(name, state.at(self.now)[1]) | self.progress(state)
        fields |= dict.fromkeys(("url", "permalink"), f"{self.web}/runs/{key}")
        fields |= dict.fromkeys(("title", "summary", "text", "externalId")) | {"annotations": [], "steps": []} | more
        suite["_checks"].append(self.node("CheckRun", key, **fields, name=name, databaseId=key, checkSuite=suite))

    def app_suite(self, commit: Json, spec: Json) -> Json:
        """Another app's check run, in a suite of its own."""
        state = Timeline(spec["state"])
        key = stable_id(f"{commit['oid']} {spec['name']} {state.start}")
        suite = self.suite(key, commit, spec["app"], state)
        self.add_check_run(suite, key, spec["name"], state, summary=spec.get("summary"), detailsUrl=spec.get("url"))
        return suite

    def actions_suite(self, commit: Json, run: rest.Run) -> Json:
        """The latest attempt of a workflow run. A job's id is its check run's."""
        attempt, url = run.attempts_at(self.now)[-1], f"{self.web}/actions/runs/{run.id}"
        suite = self.suite(run.id, commit, "github-actions", attempt.state)
        workflow = self.node("Workflow", stable_id(run.name), name=run.name, databaseId=stable_id(run.name))
        fields = {"databaseId": run.id, "runNumber": run.id, "runAttempt": attempt.number, "event": run.event}
        fields |= {"url": url, "workflow": workflow, "checkSuite": suite, "displayTitle": "Mock commit"}
        suite["workflowRun"] = self.node("WorkflowRun", run.id, **fields, **self.progress(attempt.state))
        spot = {"path": ".github", "location": {"start": {"line": 1}, "end": {"line": 1}}, "title": ""}
        for job in self.visible_jobs([attempt]):
            messages = job.spec.get("annotations", []) if rest.is_finished(job.state.at(self.now)[1]) else []
            notes = [spot | {"message": message, "annotationLevel": "FAILURE"} for message in messages]
            more = {"detailsUrl": f"{url}/job/{job.id}", "annotations": notes}
            self.add_check_run(suite, job.id, job.name, job.state, **more, steps=functools.partial(self.steps, job))
        return suite

    def steps(self, job: rest.Job) -> list[Json]:
        """A job's steps."""
        lives = (
            (s, Timeline({"0": "queued", str(s.start): "in_progress", str(s.end): s.conclusion})) for s in job.steps()
        )
        return [{"name": step.name, "number": step.number} | self.progress(life) for step, life in lives]

    # State, feedback and history

    def add_pull(self) -> None:
        """State, refs and commits. A finished pull request has unknown mergeability."""
        script, spec = self.script, self.script.pull
        since, state = Timeline(spec["state"]).at(self.now)
        merge_state = self.current(spec["merge_state"]) if state == "OPEN" else "UNKNOWN"
        decision, merged = self.current(spec["review_decision"]), state == "MERGED"
        commits: list[Json] = []
        for push in (push for push in script.pushes if push["commits_at"] <= self.now):
            node = self.node("PullRequestCommit", push["sha"], commit=self.commit(push["sha"]), _at=push["at"])
            commits = [node] if push["force"] else [*commits, node]
        head_repository = self.bare_repository(spec["head_repo"])
        self.pull |= self.authored(LOGIN) | {
            "number": spec["number"],
            "databaseId": spec["number"],
            "fullDatabaseId": str(spec["number"]),
            "title": "Mock pull request",
            "body": "",
            **dict.fromkeys(("url", "permalink"), self.url),
            **{key: [] for key in ("labels", "assignees", "reviewRequests")},
            **dict.fromkeys(("autoMergeRequest", "potentialMergeCommit")),
            **dict.fromkeys(("locked", "maintainerCanModify"), False),
            "createdAt": self.stamp(0),
            "state": state,
            "closed": state != "OPEN",
            "closedAt": self.stamp(since) if state != "OPEN" else None,
            "merged": merged,
            "mergedAt": self.stamp(since) if merged else None,
            "mergedBy": self.actor(LOGIN) if merged else None,
            "mergeCommit": self.commit(MERGE_SHA) if merged else None,
            "isDraft": self.flag(spec, "draft"),
            "mergeStateStatus": merge_state,
            "viewerCanUpdateBranch": merge_state == "BEHIND",
            "mergeable": {"DIRTY": "CONFLICTING", "UNKNOWN": "UNKNOWN"}.get(merge_state, "MERGEABLE"),
            "reviewDecision": None if decision == "none" else decision,
            "baseRef": self.ref(spec["base"], BASE_SHA, script.required),
            "baseRefName": spec["base"],
            "baseRefOid": BASE_SHA,
            "baseRepository": self.repository,
            "headRef": self.ref(spec["branch"], script.head("at", self.now), {}),
            "headRefName": spec["branch"],
            "headRefOid": script.head("head_at", self.now),
            "headRepository": head_repository,
            "headRepositoryOwner": head_repository["owner"],
            "isCrossRepository": spec["head_repo"] != self.repo,
            "commits": commits,
            "statusCheckRollup": commits[-1]["commit"]["statusCheckRollup"],
        }

    def remark(self, kind: str, spec: Json, login: str, created: float, anchor: str) -> Json:
        """What comments and reviews share."""
        body = Timeline(spec.get("body", ""))
        since, text = body.at(self.now)
        edited, hidden = since > max(created, body.start), self.flag(spec, "hidden")
        fields = self.authored(login) | dict.fromkeys(("body", "bodyText"), text)
        fields |= dict.fromkeys(("createdAt", "publishedAt"), self.stamp(created))
        fields |= {
            "databaseId": spec["id"],
            "fullDatabaseId": str(spec["id"]),
            "url": f"{self.url}#{anchor}{spec['id']}",
            "updatedAt": self.stamp(max(created, since)),
            "lastEditedAt": self.stamp(since) if edited else None,
            "editor": fields["author"] if edited else None,
            "includesCreatedEdit": edited,
            "isMinimized": hidden,
            "minimizedReason": "outdated" if hidden else None,
        }
        return self.node(kind, spec["id"], **fields, reactionGroups=[], pullRequest=self.pull, _at=created)

    def review(self, spec: Json, threads: list[Json]) -> Json:
        """A review. Its inline comments open threads or join them."""
        timeline, login = Timeline(spec["state"]), spec["author"]
        state, submitted = timeline.at(self.now)[1], timeline.first(lambda state: state != "PENDING")
        published = None if state == "PENDING" or submitted is None else self.stamp(submitted)
        commit = self.commit(self.current(spec.get("sha", self.script.head("at", timeline.start))))
        review = self.remark("PullRequestReview", spec, login, timeline.start, "pullrequestreview-")
        review |= {"state": state, "submittedAt": published, "publishedAt": published, "commit": commit}
        review |= {"comments": [], "authorCanPushToRepository": self.script.permission(login) in ("write", "admin")}
        for inline in cloned(spec.get("comments", [])):
            if "reply_to" not in inline:
                threads.append(self.thread(inline))
            thread = self.nodes[f"PRRT_{inline.get('reply_to', inline['id'])}"]
            comment = self.remark("PullRequestReviewComment", inline, login, timeline.start, "discussion_r")
            comment |= {key: thread[key] for key in ("path", "line", "originalLine", "subjectType")}
            comment |= dict.fromkeys(("startLine", "originalStartLine")) | {"diffHunk": "@@ -1 +1 @@"}
            comment |= {"state": "SUBMITTED" if published else "PENDING", "publishedAt": published}
            comment |= {"outdated": thread["isOutdated"], "replyTo": next(iter(thread["comments"]), None)}
            comment |= {"pullRequestReview": review, "commit": commit, "originalCommit": commit}
            thread["comments"].append(comment)
            review["comments"].append(comment)
        return review

    def thread(self, spec: Json) -> Json:
        """The thread that an inline comment opens."""
        line, outdated, resolved = spec.get("line", 1), self.flag(spec, "outdated"), self.flag(spec, "resolved")
        fields = {"path": spec.get("path", "src/lib.rs"), "line": None if outdated else line, "originalLine": line}
        fields |= {"isOutdated": outdated, "isResolved": resolved, "isCollapsed": resolved, "viewerCanReply": True}
        fields |= {"resolvedBy": self.actor(LOGIN) if resolved else None, "diffSide": "RIGHT", "subjectType": "LINE"}
        fields |= dict.fromkeys(("startLine", "originalStartLine"))
        return self.node("PullRequestReviewThread", spec["id"], **fields, comments=[], pullRequest=self.pull)

    def add_feedback(self) -> None:
        """Comments, reviews and threads, oldest first. An unsubmitted review shows to its author alone."""
        comments, reviews, threads = [], [], list[Json]()
        for spec in cloned(self.script.spec.get("comments", [])):
            if (created := Timeline(spec["body"]).start) <= self.now:
                comments.append(self.remark("IssueComment", spec, spec["author"], created, "issuecomment-"))
        for spec in sorted(self.script.spec.get("reviews", []), key=lambda spec: Timeline(spec["state"]).start):
            private = self.current(spec["state"]) == "PENDING" and spec["author"] != LOGIN
            if Timeline(spec["state"]).exists(self.now) and not private:
                reviews.append(self.review(spec, threads))

        def matching(states: Any = None, author: str | None = None) -> list[Json]:
            return [review for review in where(reviews, state=states) if author in (None, review["author"]["login"])]

        def latest(states: list[str], writersOnly: bool = False) -> list[Json]:
            found = where(reviews, state=states, authorCanPushToRepository=writersOnly or None)
            return [*{review["author"]["id"]: review for review in found}.values()]

        self.pull |= {
            "comments": sorted(comments, key=lambda comment: comment["_at"]),
            "reviews": matching,
            "latestReviews": latest(["APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED"]),
            "latestOpinionatedReviews": functools.partial(latest, ["APPROVED", "CHANGES_REQUESTED"]),
            "reviewThreads": threads,
            "totalCommentsCount": len(comments) + sum(len(thread["comments"]) for thread in threads),
        }

    def add_history(self) -> None:
        """The merge queue and the timeline."""
        items: list[Json] = [*self.pull["commits"], *self.pull["comments"], *self.pull["reviews"]()]

        def event(kind: str, second: float, login: str, **fields: Any) -> None:
            if second <= self.now:
                fields |= {"createdAt": self.stamp(second), "actor": self.actor(login), "pullRequest": self.pull}
                items.append(self.node(kind, second, **fields, _at=second))

        for old, push in itertools.pairwise(self.script.pushes):
            if push["force"] and push["at"] <= self.now:
                commits = {"beforeCommit": self.commit(old["sha"]), "afterCommit": self.commit(push["sha"])}
                event("HeadRefForcePushedEvent", push["head_at"], push["by"], **commits, ref=self.pull["headRef"])
        entry, stays, viewer = None, self.script.spec.get("queue", []), self.actor(LOGIN)
        for stay in (stay for stay in stays if stay["from"] <= self.now):
            until, commit = stay.get("until", math.inf), self.commit(stay["sha"])
            event("AddedToMergeQueueEvent", stay["from"], LOGIN, enqueuer=viewer)
            removal = {"reason": stay.get("reason"), "beforeCommit": commit, "enqueuer": viewer}
            event("RemovedFromMergeQueueEvent", until, "github-merge-queue[bot]", **removal)
            if self.now < until:
                entry = self.node("MergeQueueEntry", stay["from"], position=1, state="AWAITING_CHECKS")
                entry |= {"headCommit": commit, "baseCommit": self.commit(BASE_SHA), "enqueuer": viewer}
                entry |= {"enqueuedAt": self.stamp(stay["from"]), "estimatedTimeToMerge": None}
        ended = Timeline(self.script.pull["state"]).at(self.now)[0]
        if self.pull["merged"]:
            event("MergedEvent", ended, LOGIN, commit=self.pull["mergeCommit"])
        if self.pull["closed"]:
            event("ClosedEvent", ended, LOGIN)
        items.sort(key=lambda item: item["_at"])

        def timeline(itemTypes: list[str] | None = None, since: str = "") -> list[Json]:
            kinds = itemTypes and [kind.title().replace("_", "") for kind in itemTypes]
            return [item for item in where(items, __typename=kinds) if self.stamp(item["_at"]) >= since]

        self.pull |= {"timelineItems": timeline, "updatedAt": self.stamp(items[-1]["_at"])}
        self.pull |= {"mergeQueueEntry": entry, "isInMergeQueue": bool(entry), "isMergeQueueEnabled": bool(stays)}

    # REST

    def pull_json(self) -> Json:
        """The pull request."""
        pull, spec = self.pull, self.script.pull
        return {
            **{key: pull[key] for key in ("number", "title", "merged")},
            "node_id": pull["id"],
            "html_url": self.url,
            "user": {"login": LOGIN},
            "state": "closed" if pull["closed"] else "open",
            "draft": pull["isDraft"],
            "head": {"ref": spec["branch"], "sha": pull["headRefOid"], "repo": self.repo_json(spec["head_repo"])},
            "base": {"ref": spec["base"], "sha": BASE_SHA, "repo": self.repo_json(self.repo)},
            "mergeable": {"MERGEABLE": True, "CONFLICTING": False}.get(pull["mergeable"]),
            "mergeable_state": pull["mergeStateStatus"].lower(),
            "auto_merge": None,
        }

    def dispatch(self, tail: str) -> Response:
        """Answer for the part of the path that follows the repository."""
        spec, query, pull = self.script.pull, self.request.query, self.pull_json()
        if tail == "/pulls":
            head = f"{self.pull['headRepositoryOwner']['login']}:{spec['branch']}"
            listed = query.get("head", head) == head and query.get("state", "open") in ("all", pull["state"])
            return self.page([{key: pull[key] for key in pull if not key.startswith("merge")}] * listed, None)
        if tail == f"/pulls/{spec['number']}":
            return json_response(pull)
        if match := re.fullmatch(r"/collaborators/([^/]+)/permission", tail):
            permission = self.script.permission(match[1])
            return json_response({"permission": permission, "role_name": permission, "user": {"login": match[1]}})
        if tail.startswith("/rules/branches/"):
            checks = [{"context": name} for name in self.script.required["ruleset"]]
            rule = {"type": "required_status_checks", "parameters": {"required_status_checks": checks}}
            return self.page([rule] if checks and tail == f"/rules/branches/{spec['base']}" else [], None)
        raise ApiError()


# --- Serving ------------------------------------------------------------------


class GitHub(rest.GitHub):
    """Adds GraphQL, which has a quota of its own, and the pull request's REST paths."""

    def __init__(self, script: Script, schema: gql.GraphQLSchema, clock: rest.Clock, log: TextIO) -> None:
        super().__init__(script, clock, log)
        self.script = script
        self.schema = schema
        self.points = rest.Quota({})
        self.noted: Json = {}

    def handle(self, request: Request) -> tuple[Response, Json]:
        """Also take a new scenario."""
        if (request.method, request.path) != ("PUT", "/_mock/scenario"):
            return super().handle(request)
        with self.lock:
            self.scenario = self.script = Script(json.loads(request.body))
            self.quota, self.points = rest.Quota(self.script.rate_limit), rest.Quota({})
            self.clock.jump(0)
            self.log.seek(0)
            self.log.truncate()
        return Response(204), {}

    def quota_at(self, now: float, fault: Json) -> Json:
        """The GraphQL quota, as the headers give it."""
        self.points.refill(now)
        quota = rest.Quota({"remaining": 0, "reset": fault["until"]}) if fault.get("kind") == "spent" else self.points
        return quota.snapshot(self.clock) | {"resource": "graphql"}

    def metered(self, request: Request, now: float, fault: Json) -> Response:
        """Put the right quota in the headers."""
        response = super().metered(request, now, fault)
        if request.route == "/graphql" and "X-RateLimit-Limit" in response.headers:
            response.headers |= {f"X-RateLimit-{k.title()}": str(v) for k, v in self.quota_at(now, fault).items()}
        return response

    def route(self, request: Request, now: float) -> Response:
        """Answer the paths that are added here, and leave the others."""
        added = rf"/repos/{re.escape(self.script.repo)}(/(?:pulls|collaborators|rules)\b.*)"
        try:
            if request.route == "/graphql":
                return self.post_graphql(request, now)
            if request.method == "GET" and (match := re.fullmatch(added, request.route, re.IGNORECASE)):
                return Graph(self.script, self.clock, request, now).dispatch(match[1])
        except ApiError as error:
            return error.response()
        return super().route(request, now)

    def post_graphql(self, request: Request, now: float) -> Response:
        """Whatever goes wrong with a query, the status is 200."""
        if request.method != "POST" or request.path not in ("/graphql", "/api/graphql"):
            raise ApiError()
        try:
            body = json.loads(request.body)
            text = str(body["query"])
        except (ValueError, KeyError, TypeError):
            raise ApiError(400, "The body must be JSON with a query") from None
        self.noted = {"operation": None, "cost": 0}
        try:
            data, errors = self.execute(text, body.get("variables") or {}, body.get("operationName"), request, now)
        except gql.GraphQLError as error:
            data, errors = {}, [error]
        self.noted["errors"] = sorted({f"{error_json(e).get('type', 'INVALID')}: {e.message}" for e in errors})
        return json_response(data | ({"errors": [error_json(error) for error in errors]} if errors else {}))

    def execute(
        self, text: str, inputs: Json, name: str | None, request: Request, now: float
    ) -> tuple[Json, list[gql.GraphQLError]]:
        """Validate, price and run a query. The answer has `data` only if it ran."""
        document, errors = compile_query(self.schema, text)
        errors = errors + unknown_fields(self.schema, document, self.script.spec.get("lacks", []))
        if (operation := gql.get_operation_ast(document, name)) is None:
            raise gql.GraphQLError("The request does not single out an operation.")
        self.noted["operation"] = operation.operation.value
        if operation.operation != gql.OperationType.QUERY:
            raise problem("FORBIDDEN", "The mock only reads.")
        variables = errors or gql.get_variable_values(self.schema, operation.variable_definitions or (), inputs)
        if isinstance(variables, list):
            return {}, variables
        price = Price(self.schema, document, variables)
        price.add(self.schema.query_type, operation.selection_set)
        fault = self.script.fault(now, request.route)
        if self.quota_at(now, fault)["remaining"] == 0:
            raise problem("RATE_LIMITED", "API rate limit exceeded for user ID 1.")
        self.noted["cost"] = price.points
        self.points.remaining = max(0, self.points.remaining - price.points)
        limit = {"cost": price.points, "nodeCount": price.nodes, "resetAt": self.clock.stamp(self.points.reset)}
        root = Graph(self.script, self.clock, request, now).root(self.quota_at(now, fault) | limit)
        result = gql.execute_sync(self.schema, document, root, fault.get("what"), inputs, name, resolve)
        return {"data": result.data}, result.errors or []

    def record(self, request: Request, response: Response, now: float, fault: Json) -> None:
        """Write the usual line, with what was noted of a GraphQL request."""
        log, line = self.log, io.StringIO()
        self.log = line
        super().record(request, response, now, fault)
        print(json.dumps(json.loads(line.getvalue()) | self.noted), file=log, flush=True)
        self.log, self.noted = log, {}


class Handler(rest.Handler):
    """Also takes the chunked bodies of `gh api --input -`, and logs every method that writes."""

    def parse_request(self) -> bool:
        """Read the headers, and turn a chunked body into a plain one."""
        if not super().parse_request():
            return False
        if self.headers.get("transfer-encoding") == "chunked":
            body = b""
            while size := int(self.rfile.readline().partition(b";")[0], 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
            self.rfile.close()
            self.rfile = io.BytesIO(body)
            self.headers["Content-Length"] = str(len(body))
        return True

    do_PATCH = do_DELETE = rest.Handler.serve


def listen(path: Path, github: GitHub) -> rest.Server:
    """A server for `github`, bound but not yet serving."""
    server = rest.Server(path, github)
    server.RequestHandlerClass = Handler
    return server


def main() -> None:
    """Serve a scenario until told to stop."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenario", type=Path)
    parser.add_argument("--schema", type=Path, required=True, help="schema.json of @octokit/graphql-schema")
    parser.add_argument("--socket", type=Path, required=True, help="where to listen; must not exist")
    parser.add_argument("--log", type=argparse.FileType("w"), default=sys.stderr, help="request log (JSON lines)")
    parser.add_argument("--speed", type=float, default=1.0, help="scenario seconds per real second")
    parser.add_argument("--at", type=float, default=0.0, help="scenario second at which to start")
    args = parser.parse_args()

    script = Script(json.loads(args.scenario.read_text(encoding="utf-8")))
    github = GitHub(script, load_schema(args.schema), rest.Clock(args.speed, args.at), args.log)
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, lambda *_: sys.exit())
    with listen(args.socket, github) as server:
        try:
            print("ready", flush=True)
            server.serve_forever()
        finally:
            args.socket.unlink()


if __name__ == "__main__":
    main()
