# Each test is a function of the same name in packaging_test.sh.
function(lookback_add_packaging_test name)
  add_test(NAME Packaging.${name}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/packaging_test.sh
      ${name} ${lookback_SOURCE_DIR} ${lookback_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/prefix)
  set_tests_properties(Packaging.${name} PROPERTIES LABELS packaging TIMEOUT 600 ${ARGN}
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER};CMAKE=${CMAKE_COMMAND}")
endfunction()

# An installed library that needs a sanitizer's runtime would not link into a plain program.
if(NOT LOOKBACK_INSTALL OR LOOKBACK_SANITIZE)
  return()
endif()

lookback_add_packaging_test(InstallationCanBeMoved FIXTURES_SETUP installation)
foreach(name IN ITEMS
    RecordingLibraryNeedsOnlyLibc
    LibrariesExportEveryReleasedSymbol
    ManualPageHasEveryCommandAndOption
    BashCompletesCommandsOptionsAndPids
    ZshCompletesCommandsAndOptions
    GettingStartedAndRecipesRunAsWritten
    FindPackageServesCpp17
    FindPackageServesC
    FindPackageServesTheReader
    ProfileLibraryIsLinkedEitherWayOrPreloadedAndNeedsOnlyLibc
    PkgConfigServesCpp17
    PkgConfigServesCStatically
    PkgConfigServesTheReader
    LttngSourceBuildsThroughPkgConfigAndFindPackage
    DropInAnswersToLttngsNames
    DropInIsNotFoundUnasked
    FetchContentGivesCpp17TheStaticLibraryAlone
    FetchContentGivesCTheStaticLibraryAlone
    AddSubdirectoryFollowsBuildSharedLibs
    InstrumentedUnoptimisedProjectRecordsItsCalls
    InstalledCommandRecordsTheCallsOfAnUnlinkedProgram
    PythonPackageIsInstalledUnderThePrefix
    PipBuildsThePythonPackageFromTheRepository
    CargoBuildsTheLibraryWhereNoneIsInstalled
    CrossBuiltLibraryRecordsOnAarch64)
  lookback_add_packaging_test(${name} FIXTURES_REQUIRED installation)
endforeach()
lookback_add_packaging_test(DebAndTarballEachDoTheMainJob FIXTURES_REQUIRED installation)
lookback_add_packaging_test(CommandNeedsNoneOfTheTestsPackages)
lookback_add_packaging_test(EveryMissingPackageIsNamed)
