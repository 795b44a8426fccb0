// The fixture of tests that compile programs against the headers.
#pragma once

#include <algorithm>

#include "e2e/fixture.hpp"

namespace lookback::testing {

struct Compiler {
  std::string name;
  std::string c;
  std::string cpp;
};

inline void PrintTo(const Compiler& compiler, std::ostream* stream) { *stream << compiler.name; }

inline std::string source(const std::string& name) { return E2E_SOURCE_DIR "/tests/e2e/" + name; }

inline Arguments shared_library() {
  const std::filesystem::path library = E2E_SHARED_LIBRARY;
  return {library, "-Wl,-rpath," + library.parent_path().string()};
}

class WithCompiler : public Scenarios, public ::testing::WithParamInterface<Compiler> {
 protected:
  void SetUp() override {
    if (run({GetParam().cpp, "--version"}).status != 0)
      GTEST_SKIP() << "missing package: " << GetParam().cpp;
  }

  Outcome compile(const std::string& standard, const Arguments& rest) {
    return run(join({standard == "c11" ? GetParam().c : GetParam().cpp, "-std=" + standard, "-Wall",
                     "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror", "-pthread",
                     "-I", E2E_SOURCE_DIR "/include"},
                    rest),
               {{"LC_ALL", "C"}});
  }

  void expect_one_error(const std::string& standard, const std::string& site,
                        const std::string& words) {
    const std::string file = standard == "c11" ? "wrong.c" : "wrong.cpp";
    write_file(work_folder() / file,
               "#include <lookback/lookback.h>\nstruct Odd { int a; };\n"
               "void f(struct Odd odd, const char* text) { (void)odd; (void)text; " +
                   site + "; }\n");
    std::vector<std::string> errors = lines_of(compile(standard, {"-fsyntax-only", file}).err);
    std::erase_if(errors,
                  [](const std::string& line) { return line.find("error: ") == line.npos; });
    EXPECT_THAT(errors, ElementsAre(HasSubstr(words))) << site;
  }
};

inline auto each_compiler() {
  return ::testing::Values(Compiler{"Gcc", "gcc", "g++"}, Compiler{"Clang", "clang", "clang++"});
}

}  // namespace lookback::testing
