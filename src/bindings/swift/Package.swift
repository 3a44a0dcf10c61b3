// swift-tools-version:5.9
// `scripts/package swift` puts the libraries and the headers into Keel.xcframework.
import PackageDescription

let package = Package(
    name: "Keel",
    platforms: [.macOS(.v13), .iOS(.v15)],
    products: [.library(name: "Keel", targets: ["Keel"])],
    targets: [.binaryTarget(name: "Keel", path: "Keel.xcframework")]
)
