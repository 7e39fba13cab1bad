from collections.abc import Collection, Iterable, Iterator
from os import PathLike
from pathlib import Path

from towpath.client.runs import RunCalls
from towpath.client.sources import ENDINGS, read_sources
from towpath.definitions.testing import TestDocument, documents_of_tests
from towpath.errors import Invalid, suggest
from towpath.views.definitions import Source
from towpath.views.testing import TestRequest, TestResult


class TestCalls(RunCalls):
    def run_tests(self, paths: Iterable[str | PathLike[str]], only: Collection[str] = ()) -> Iterator[TestResult]:
        """Run the tests in these files and folders, one after another. None starts if one is invalid."""
        found = [(source, each) for source in read_sources(paths) for each in _valid_tests(source)]
        names = [document.name for _, document in found]
        if not names:
            raise Invalid("There is no test here. Write a document with `kind: test` beside the definitions.")
        for name in set(only) - set(names):
            raise Invalid(f"There is no test '{name}'.{suggest(name, names, noun='tests')}")
        for source, document in found:
            if not only or document.name in only:
                yield self._call("POST /tests", TestResult, body=self._test_request(source, document))

    def _test_request(self, source: Source, document: TestDocument) -> TestRequest:
        test, folder = document.test, Path(source.file).parent
        if test.definitions is None:
            paths = [each for each in sorted(folder.glob("[!.]*")) if each.suffix.lower() in ENDINGS[:2]]
        else:
            paths = [folder / each for each in test.definitions]
        return TestRequest(
            tests=self._placed([source])[0],
            name=test.name,
            sources=self._placed(read_sources(paths)),
            files={name: self.file(folder / name) for name in test.named_files},
            secrets=self._own_secrets(),
        )


def _valid_tests(source: Source) -> list[TestDocument]:
    documents: dict[str, TestDocument] = {}
    for document in documents_of_tests(source.text, source.file):
        if document.problems:
            raise Invalid(*document.problems)
        if documents.setdefault(document.name, document) is not document:
            raise Invalid(document.problem(("name",), f"The test '{document.name}' is defined already."))
        for name in document.test.named_files:
            if not (Path(source.file).parent / name).is_file():
                raise Invalid(document.problem((), f"There is no file {name} beside this test."))
    return list(documents.values())
