"""Whether a glob stands for a path, without looking at the disk."""

from fnmatch import fnmatchcase


def glob_takes_in(pattern: str, path: str) -> bool:
    same_depth = "**" in pattern or pattern.count("/") == path.count("/")
    return (
        pattern != path and same_depth and (fnmatchcase(path, pattern) or fnmatchcase(path, pattern.replace("**/", "")))
    )
