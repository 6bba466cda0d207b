#pragma once

namespace stepscope::gui {

/// The whole of `stepscope-gui`. Returns its exit code.
int run_viewer(int argc, char** argv);

}  // namespace stepscope::gui
