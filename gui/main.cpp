#include "gui/window/application.h"

int main(int argc, char** argv) { return stepscope::gui::run_viewer(argc, argv); }
