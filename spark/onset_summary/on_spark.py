"""Apache Spark, on any file system that Hadoop has a connector for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

# The answer depends on these, so they override the cluster's.
SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    # The folder release=4.10 would become the number 4.1.
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.compression.codec": "zstd",
    # onset reads a file whole, and several side by side.
    "spark.sql.files.maxRecordsPerFile": "4000000",
}


def unglobbed(path: str) -> str:
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


class Spark:
    errors: tuple[type[Exception], ...] = (PySparkException, Py4JJavaError)
    quote = "`"
    instant = "TIMESTAMP"
    from_millis = "timestamp_millis"

    def __init__(self) -> None:
        self.session = SparkSession.builder.appName("onset summary").getOrCreate()
        for key, value in SETTINGS.items():
            self.session.conf.set(key, value)
        # PySpark has no public way to Hadoop's file systems.
        jvm: Any = self.session._jvm
        self.apache = jvm.org.apache
        self.hadoop: Any = self.session._jsparkSession.sessionState().newHadoopConf()

    def locate(self, path: str) -> tuple[Any, Any]:
        """Hadoop's file system and path."""
        located = self.apache.hadoop.fs.Path(path)
        return located.getFileSystem(self.hadoop), located

    def resolve(self, path: str) -> str:
        system, located = self.locate(path)
        return str(system.makeQualified(located).toString())

    def exists(self, path: str) -> bool:
        system, located = self.locate(path)
        return bool(system.exists(located))

    def files(self, path: str) -> list[str]:
        system, located = self.locate(path)
        if not system.exists(located):
            return []
        found, listing = [], system.listFiles(located, True)
        while listing.hasNext():
            found.append(str(listing.next().getPath().toString()))
        return sorted(found)

    def read_text(self, file: str) -> str:
        system, located = self.locate(file)
        stream = system.open(located)
        try:
            return str(self.apache.commons.io.IOUtils.toString(stream, "UTF-8"))
        finally:
            stream.close()

    def write_text(self, file: str, text: str) -> None:
        system, located = self.locate(file)
        stream = system.create(located)
        try:
            stream.write(bytearray(text.encode()))
        finally:
            stream.close()

    def copy(self, file: str, target: str) -> None:
        self.apache.hadoop.fs.FileUtil.copy(*self.locate(file), *self.locate(target), False, self.hadoop)

    def remove(self, path: str) -> None:
        system, located = self.locate(path)
        if system.exists(located):
            system.delete(located, True)

    def open(self, name: str, files: list[str], partitions_below: str | None = None) -> list[tuple[str, str]]:
        # Without merging, a column that the first file lacks would be lost.
        reader = self.session.read.option("mergeSchema", len(files) > 1)
        if partitions_below is None:
            reader = reader.option("recursiveFileLookup", True)
        else:
            reader = reader.option("basePath", partitions_below)
        frame = reader.parquet(*map(unglobbed, files))
        frame.createOrReplaceTempView(name)
        return frame.dtypes

    def open_json(self, name: str, file: str, columns: list[str]) -> None:
        schema = ", ".join(f"{column} STRING" for column in columns)
        self.session.read.json(unglobbed(file), schema, mode="FAILFAST").createOrReplaceTempView(name)

    def view(self, name: str, query: str) -> None:
        self.session.sql(query).createOrReplaceTempView(name)

    def write(self, name: str, query: str, folder: str) -> None:
        self.session.sparkContext.setJobDescription(name)
        frame = self.session.sql(query)
        frame.write.mode("append").parquet(folder)
        self.session.read.schema(frame.schema).parquet(unglobbed(folder)).createOrReplaceTempView(name)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self.session.sql(query).collect()]

    def stream(self, query: str) -> Iterator[tuple[Any, ...]]:
        return map(tuple, self.session.sql(query).toLocalIterator())

    def close(self) -> None:
        self.session.stop()
