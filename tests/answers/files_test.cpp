// Sources as people send them: packed, linked, or in another tool's format.
#include "answers/readers.hpp"
#include "ctf/folder.hpp"

namespace lookback::testing {
namespace {

namespace fs = std::filesystem;

class SentFiles : public Exports {
 protected:
  SentFiles() { save(of_every_kind()); }

  void shell(const std::string& script) const { EXPECT_EQ(output_of(script, {}), ""); }
};

TEST_F(SentFiles, OtherToolsFilesAreNamedWithWhatToDo) {
  export_as("perfetto");
  expect_refusal({"print", "out"}, 1, "out is a Perfetto trace");
  expect_refusal({"print", "out"}, 1, "traceconv json");
  fs::remove(work_folder() / "out");
  export_as("pprof");
  shell("gzip -d <out >profile");
  expect_refusal({"print", "profile"}, 1, "profile is a pprof profile");
  write_file(work_folder() / "perf.data", std::string("PERFILE2h\0\0\0\0\0\0\0", 16));
  expect_refusal({"print", "perf.data"}, 1, "perf.data is a perf.data file");
  for (const char* text : {"\nsome words\n", "hi", "[1, 2]", R"({"ph": "X"})", "#mtree\n"}) {
    write_file(work_folder() / "text", text);
    expect_refusal({"print", "text"}, 1, "text is not a trace folder");
  }
}

class LinkedPieces : public SentFiles {
 protected:
  LinkedPieces() {
    shell("mkdir kept links");
    save(Script().event(1ms, "first"), "kept/piece_000000");
    save(Script().event(2ms, "second"), "kept/piece_000001");
    shell("ln -s ../kept/piece_000000 ../kept/piece_000001 links");
  }
};

TEST_F(LinkedPieces, ReadAsTheOriginalsDo) {
  EXPECT_EQ(column(print("links"), "/name"), parse_json(R"(["first", "second"])"));
  shell(R"(cp -rs "$PWD/trace" files)");
  EXPECT_EQ(print("files"), print("trace"));
}

TEST_F(LinkedPieces, OneThatLeadsNowhereIsNamed) {
  shell("rm -r kept/piece_000001");
  expect_refusal({"print", "links"}, 1, "links/piece_000001 is a link that leads to no piece");
}

TEST_F(LinkedPieces, AreNeverRemovedThroughTheLinks) {
  expect_refusal({"snapshot", "trace", "-o", "links", "--force"}, 1, "removes nothing else");
  expect_refusal({"snapshot", "links", "-o", "kept", "--force"}, 1, "holds the source");
  shell(R"(cp -rs "$PWD/kept" files)");
  expect_refusal({"snapshot", "files", "-o", "kept", "--force"}, 1, "holds the source");
  EXPECT_EQ(print("kept").size(), 2);
}

#if LOOKBACK_HAS_LIBARCHIVE
class Archives : public SentFiles {
 protected:
  Archives() { fs::create_directory(temporary()); }

  [[nodiscard]] fs::path temporary() const { return work_folder() / "temporary"; }

  // Whatever comes of it, nothing may be left of the temporary folder, not even its name.
  [[nodiscard]] Outcome read(const Arguments& arguments) const {
    Outcome outcome = lookback(arguments, {{"TMPDIR", temporary()}});
    EXPECT_TRUE(fs::is_empty(temporary()));
    EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("temporary")));
    return outcome;
  }
};

TEST_F(Archives, HoldTheSameRecordsAsTheTrace) {
  shell(R"(set -e
    tar czf a.tar.gz trace; tar -C trace --zstd -cf b.tar.zst .; zip -qr c.zip trace
    zip -q twice.zip a.tar.gz
    mkdir -p büro/deep __MACOSX/büro; cp -r trace büro/deep
    echo x | tee ._büro büro/.DS_Store büro/deep/trace/._metadata >__MACOSX/büro/deep
    python3 -m zipfile -c mac.zip büro __MACOSX; tar cf mac.tar ._büro büro)");
  const std::string expected = text_of({"print", "trace", "--json"});
  for (const char* name : {"a.tar.gz", "b.tar.zst", "c.zip", "twice.zip", "mac.zip", "mac.tar"}) {
    const Outcome outcome = read({"print", name, "--json"});
    EXPECT_EQ(outcome.out, expected) << name;
    EXPECT_EQ(outcome.err, "") << name;
  }
  // An export reads its source more than once, with stacks and without.
  EXPECT_EQ(read({"export", "--format", "chrome", "-o", "-", "c.zip"}).out,
            text_of({"export", "--format", "chrome", "-o", "-", "trace"}));
}

TEST_F(Archives, ACompressedBufferOrChromeTraceReads) {
  ASSERT_EQ(run({ANSWERS_ONE_EVENT}).status, 0);
  ASSERT_EQ(buffer_files().size(), 1);
  fs::copy_file(buffer_files()[0], work_folder() / "buffer");
  export_as("chrome");
  shell("zstd -q buffer && gzip -k out");
  EXPECT_EQ(column(parse_records(read({"print", "buffer.zst", "--json"}).out), "/fields/answer"),
            parse_json("[42]"));
  EXPECT_EQ(read({"print", "out.gz"}).out, text_of({"print", "out"}));
}

TEST_F(Archives, MessagesNameTheUsersFile) {
  damage();
  shell("tar czf sent.tgz trace && head -c 300 sent.tgz >cut.tgz && echo words | gzip >text.gz");
  const Outcome damaged = read({"print", "sent.tgz"});
  EXPECT_EQ(damaged.status, lookback({"print", "trace"}).status);
  EXPECT_THAT(damaged.err, HasSubstr("sent.tgz/"));
  EXPECT_THAT(read({"print", "cut.tgz"}).err, HasSubstr("can't unpack cut.tgz: "));
  EXPECT_THAT(read({"print", "text.gz"}).err, HasSubstr("text.gz is not a trace folder"));
}

TEST_F(Archives, WhatIsNotReadIsNamed) {
  shell("touch README; cp -r trace other; tar cf one.tar README trace; tar cf two.tar other trace");
  const Outcome one = read({"print", "one.tar"});
  EXPECT_EQ(one.out, text_of({"print", "trace"}));
  EXPECT_THAT(one.err, HasSubstr("the trace trace is read, and not README"));
  EXPECT_THAT(read({"print", "two.tar"}).err,
              HasSubstr("two.tar holds other, trace, which is not"));
}

TEST_F(Archives, NothingOutsideTheTemporaryFolderIsWrittenOrRead) {
  shell(R"(set -e
    touch file; tar -P --transform 's,^,../../../,' -cf up.tar file; tar -P -cf whole.tar "$PWD/file"
    ln -s "$PWD/trace" link; tar cf link.tar link; rm file)");
  EXPECT_THAT(read({"print", "up.tar"}).err, HasSubstr("can't unpack up.tar"));
  EXPECT_THAT(read({"print", "whole.tar"}).err, HasSubstr("whole.tar is empty"));
  EXPECT_FALSE(fs::exists(work_folder() / "file"));
  EXPECT_THAT(read({"print", "link.tar"}).err,
              ::testing::AllOf(HasSubstr("holds no files"), HasSubstr("1 symbolic link")));
}

TEST_F(Archives, TheFolderOfAKilledReaderIsRemovedByTheNext) {
  shell("tar cf a.tar trace; mkdir -p temporary/lookback-unpacked-{killed,in-use}/files");
  const base::Descriptor lock = ctf::lock_for_writing(temporary() / "lookback-unpacked-in-use");
  EXPECT_EQ(lookback({"print", "a.tar"}, {{"TMPDIR", temporary()}}).status, 0);
  EXPECT_EQ(ctf::names_in(temporary()), std::vector<std::string>{"lookback-unpacked-in-use"});
}
#else
TEST_F(SentFiles, AnArchiveIsRefusedWithoutLibarchive) {
  shell("tar czf a.tar.gz trace");
  expect_refusal({"print", "a.tar.gz"}, 1, "built without libarchive");
}
#endif

}  // namespace
}  // namespace lookback::testing
